//go:build unix

package containertest_test

import (
	"testing"

	"github.com/paddock/paddock/internal/executor/container/containertest"
	"github.com/paddock/paddock/internal/testenv"
)

func TestTheImageRunsItsPrograms(t *testing.T) {
	testenv.SkipIfShort(t, "it starts containers")
	p := containertest.New(t, "bash")
	output, err := p.Command(t.Context(), "run", "--rm", "--network=none", p.Image, "bash", "-c", "echo ${BASH_VERSION:+bash} $IMAGE_VARIABLE | cat").CombinedOutput()
	if string(output) != "bash set\n" || err != nil {
		t.Errorf("got %q, %v", output, err)
	}
}
