package isolation

import "strings"

// A machine reads this machine's files, to guess why a tier does not work here.
type machine func(name string) ([]byte, error)

func (read machine) has(setting, value string) bool {
	data, err := read("/proc/sys/" + setting)
	return err == nil && strings.TrimSpace(string(data)) == value
}

func (read machine) exists(name string) bool {
	_, err := read(name)
	return err == nil
}

func (read machine) inKubernetes() bool {
	mounts, _ := read("/proc/self/mountinfo")
	return strings.Contains(string(mounts), "/kubelet/pods/") || strings.Contains(string(mounts), "kubernetes.io")
}

func (read machine) inContainer() bool {
	return read.exists("/.dockerenv") || read.exists("/run/.containerenv") || read.inKubernetes()
}

// fix says how to make a tier work, or returns "" if its own error has to do that.
func (read machine) fix(tier string) string {
	switch tier {
	case Namespaces:
		return read.fixNamespaces()
	case Landlock:
		return read.fixLandlock()
	}
	return ""
}

func (read machine) fixNamespaces() string {
	restricted := read.has("kernel/apparmor_restrict_unprivileged_userns", "1")
	switch {
	case read.has("kernel/unprivileged_userns_clone", "0"):
		return "User namespaces are switched off: run `sudo sysctl kernel.unprivileged_userns_clone=1` on the host"
	case read.has("user/max_user_namespaces", "0"):
		return "User namespaces are switched off: run `sudo sysctl user.max_user_namespaces=15000` on the host"
	case read.inContainer(): // before AppArmor, since no profile can be installed from in here
		fix := "For namespaces, start the container with --security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined"
		if read.inKubernetes() {
			fix = "For namespaces, give the pod hostUsers: false, and its container procMount: Unmasked and Unconfined seccomp and AppArmor profiles"
		}
		fix += ", which weakens the container's own protection"
		if restricted {
			fix += ". Its host also needs `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`, which lets every program there use user namespaces"
		}
		return fix
	case restricted:
		return "AppArmor restricts user namespaces here: install the profile in packaging/apparmor, or bubblewrap 0.9 or later with its own profile"
	}
	return "Namespaces need Linux 5.15 or later with unprivileged user namespaces"
}

func (read machine) fixLandlock() string {
	if modules, err := read("/sys/kernel/security/lsm"); err == nil && !strings.Contains(string(modules), "landlock") {
		return "Landlock is switched off: add landlock to the lsm= list on the kernel's command line"
	}
	if read.inContainer() {
		return "Landlock needs a host with Linux 5.19 or later, and a runtime that allows its system calls, as Docker 23 and podman do and gVisor does not"
	}
	return "Landlock needs Linux 5.19 or later"
}
