// Package supervisor is the first process of a sandbox that is made with Landlock.
//
// The launcher executes the running program again under the name [Name], and
// this package's init function takes over before main. One thread confines
// itself and starts the commands. The others answer the system calls that its
// seccomp filter holds. None of them has a capability.
//
// Three rules keep the answers sound, as seccomp_unotify(2) explains:
//
//   - Another thread can change a call's memory and descriptors at any time. So a
//     call that depends on them is never resumed. The supervisor copies the
//     arguments, pins the object, checks it, and makes the call itself.
//   - A call is resumed only if the numbers in its registers decide the matter.
//   - The caller can die and its id be reused. So whatever was read through /proc
//     counts only if the call is still waiting afterwards.
package supervisor

// Name is argv[0] of a supervisor.
const Name = "paddock-supervisor"
