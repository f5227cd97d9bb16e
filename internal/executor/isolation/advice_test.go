package isolation

import (
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"
)

func TestTheFixSuitsTheMachine(t *testing.T) {
	const appArmor = "proc/sys/kernel/apparmor_restrict_unprivileged_userns"
	for name, test := range map[string]struct {
		files           map[string]string
		tier, want, not string
	}{
		"Ubuntu":           {map[string]string{appArmor: "1\n"}, Namespaces, "packaging/apparmor", "container"},
		"Docker":           {map[string]string{".dockerenv": ""}, Namespaces, "seccomp=unconfined", "sysctl"},
		"Docker on Ubuntu": {map[string]string{".dockerenv": "", appArmor: "1\n"}, Namespaces, "apparmor_restrict_unprivileged_userns=0", "packaging/apparmor"},
		"Kubernetes":       {map[string]string{"proc/self/mountinfo": "1 2 0:3 /var/lib/kubelet/pods/x/etc-hosts /etc/hosts"}, Namespaces, "hostUsers", "--security-opt"},
		"switched off":     {map[string]string{"proc/sys/user/max_user_namespaces": "0\n", ".dockerenv": ""}, Namespaces, "max_user_namespaces=", "--security-opt"},
		"no module":        {map[string]string{"sys/kernel/security/lsm": "capability,yama"}, Landlock, "lsm=", "5.19"},
		"an old kernel":    {map[string]string{"sys/kernel/security/lsm": "landlock,yama"}, Landlock, "5.19", "lsm="},
	} {
		files := fstest.MapFS{}
		for name, text := range test.files {
			files[name] = &fstest.MapFile{Data: []byte(text)}
		}
		got := machine(func(name string) ([]byte, error) { return fs.ReadFile(files, name[1:]) }).fix(test.tier)
		if !strings.Contains(got, test.want) || strings.Contains(got, test.not) {
			t.Errorf("%s: got %q, want %q and not %q", name, got, test.want, test.not)
		}
	}
}
