//go:build unix

package container

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/executor"
)

// Only podman as root runs in the tests, so this is all that checks the other runtimes.
func TestFlagsOfEachRuntime(t *testing.T) {
	caller := fmt.Sprintf("--user=%d:", os.Geteuid())
	for _, test := range []struct{ name, info, want, unwanted string }{
		{"rootless podman", `{"host": {"security": {"rootless": true}}}`, caller + " --userns=keep-id --env-host=false --image-volume=ignore", "type=tmpfs"},
		{"podman machine", `{"host": {"serviceIsRemote": true, "security": {"rootless": true}}}`, "--user=0: --read-only-tmpfs=false", "--userns --env-host"},
		{"Docker", `{"OSType": "linux"}`, caller + " --env=HTTPS_PROXY= type=tmpfs,target=/data,readonly bind-recursive=disabled", "--userns --image-volume tmpfs,target=/ws"},
		{"rootless Docker", `{"OSType": "linux", "SecurityOptions": ["name=rootless"]}`, "--user=0:", "--userns"},
		{"Docker with remapped users", `{"OSType": "linux", "SecurityOptions": ["name=userns"]}`, caller + " --userns=host", "keep-id"},
	} {
		e := &Executor{runtime: &runtime{}, volumes: []string{"/data", "/ws/"}}
		if err := e.runtime.readInfo([]byte(test.info)); err != nil {
			t.Fatal(err)
		}
		args, err := e.runArgs([]executor.Bind{{Target: "/ws", Source: `/a,b "c"`}}, executor.Limits{Processes: 64, Memory: 1 << 30})
		if err != nil {
			t.Fatal(err)
		}
		for _, part := range strings.Fields(test.want + " " + test.unwanted) {
			has := slices.ContainsFunc(args, func(arg string) bool { return strings.Contains(arg, part) })
			if want := slices.Contains(strings.Fields(test.want), part); has != want {
				t.Errorf("%s: has %s: %v, want %v", test.name, part, has, want)
			}
		}
	}
	for _, info := range []string{`{"OSType": "windows"}`, `{"ServerErrors": ["no daemon"]}`, "usage"} {
		if new(runtime).readInfo([]byte(info)) == nil {
			t.Errorf("%s was accepted", info)
		}
	}
}
