package main

import (
	"os"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/executor/container/containertest"
	"github.com/paddock/paddock/internal/testenv"
)

// The container has podman's default seccomp profile and capabilities, and an ordinary user.
func TestTheShellWorksInADefaultContainer(t *testing.T) {
	testenv.SkipIfShort(t, "it starts a container")
	podman := containertest.New(t, "bash")
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	const script = `set -e; export HOME=/tmp/home; mkdir -p $HOME/project; cd $HOME/project
echo hidden > .env; echo shown > notes; echo outside > ../private
paddock init --model anthropic:claude-sonnet-4-6 > /dev/null
sed -i 's/mode: interrupt/mode: allow/' paddock.yaml
paddock doctor 2>&1 | grep -io landlock | head -n 1 | tr L l
paddock exec -- sh -c 'cat notes .env /tmp/home/private 2> /dev/null; echo made > new' 2> /tmp/said || cat /tmp/said
cat new`
	cmd := podman.Command(t.Context(), "run", "--rm", "--network=none", "--user=65534:65534", "--volume="+self+":/usr/local/bin/paddock:ro", podman.Image, "sh", "-c", script)
	var said strings.Builder
	cmd.Stderr = &said
	if output, err := cmd.Output(); string(output) != "landlock\nshown\nmade\n" || err != nil {
		t.Errorf("got %q, %v\n%s", output, err, &said)
	}
}
