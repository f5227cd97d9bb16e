package isolation

import "strings"

// suggestFix guesses from the machine's settings why namespaces are unavailable,
// and returns advice for the user.
func suggestFix(read func(string) ([]byte, error)) string {
	is := func(setting, value string) bool {
		data, err := read("/proc/sys/" + setting)
		return err == nil && strings.TrimSpace(string(data)) == value
	}
	exists := func(name string) bool { _, err := read(name); return err == nil }
	switch {
	case is("kernel/apparmor_restrict_unprivileged_userns", "1"):
		return "AppArmor restricts user namespaces here: install the profile in packaging/apparmor, or bubblewrap 0.9 or later with its own profile"
	case is("kernel/unprivileged_userns_clone", "0"):
		return "User namespaces are switched off: run `sudo sysctl kernel.unprivileged_userns_clone=1`"
	case is("user/max_user_namespaces", "0"):
		return "User namespaces are switched off: run `sudo sysctl user.max_user_namespaces=15000`"
	case exists("/.dockerenv") || exists("/run/.containerenv"):
		return "A container must allow user namespaces: start it with --security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined"
	}
	return "The sandbox needs Linux 5.15 or later with unprivileged user namespaces"
}
