// Package container runs commands in a podman or Docker container, one for each session.
//
// The image needs only sh. The container's first process is a shell that runs
// first.sh: it ends what commands leave behind, and exits when its input closes,
// which removes the container even if Paddock is killed. Each command is one
// `exec` of a script in the session's private directory, so that its variables
// appear on no command line.
//
// The container has no network. To serve an address in it, this program runs
// there for a moment, and passes a listening socket out.
package container
