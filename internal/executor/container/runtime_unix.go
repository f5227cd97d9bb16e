//go:build unix

package container

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/paddock/paddock/internal/executor/plan"
)

// patience is how long the runtime has for anything but a command.
const patience = time.Minute

// A runtime is podman or Docker, as it is set up on this machine.
type runtime struct {
	argv   []string
	typed  string // the command as the operator would type it
	podman bool
	// remote reports that podman is the client of a service, as it is on macOS.
	remote bool
	// rootless reports that a container's root is the user who runs the runtime.
	rootless bool
	// remapped reports that Docker gives containers users that the host does not have.
	remapped bool
}

// findRuntime asks the command argv what it is. By default that is podman, or else docker.
func findRuntime(ctx context.Context, h *plan.Host, argv []string) (*runtime, error) {
	if len(argv) == 0 {
		argv = []string{"podman"}
		if _, err := exec.LookPath("podman"); err != nil {
			argv = []string{"docker"}
		}
	}
	program, err := h.FindProgram(argv[0])
	if err != nil {
		return nil, fmt.Errorf("%w: install podman or Docker, or name one in sandbox.runtime", err)
	}
	r := &runtime{argv: append([]string{program}, argv[1:]...), typed: strings.Join(argv, " ")}
	info, err := r.output(ctx, "info", "--format", "{{json .}}")
	if err == nil {
		err = r.readInfo(info)
	}
	if err != nil {
		return nil, fmt.Errorf("`%s info` failed (%w): start its service or machine, or name another in sandbox.runtime", r.typed, err)
	}
	return r, nil
}

// readInfo goes by the answer and not by the program's name, since docker is often podman.
func (r *runtime) readInfo(data []byte) error {
	var info struct {
		Host *struct { // podman's
			ServiceIsRemote bool
			Security        struct{ Rootless bool }
		}
		OSType          string // and Docker's
		SecurityOptions []string
		ServerErrors    []string
	}
	switch err := json.Unmarshal(data, &info); {
	case err != nil:
		return errors.New("its answer is neither podman's nor Docker's")
	case info.Host != nil:
		r.podman, r.remote, r.rootless = true, info.Host.ServiceIsRemote, info.Host.Security.Rootless
	case len(info.ServerErrors) > 0:
		return errors.New(info.ServerErrors[0])
	case info.OSType != "linux":
		return errors.New("it does not run Linux containers")
	default:
		r.rootless, r.remapped = slices.Contains(info.SecurityOptions, "name=rootless"), slices.Contains(info.SecurityOptions, "name=userns")
	}
	return nil
}

func (r *runtime) name() string {
	if r.podman {
		return "podman"
	}
	return "Docker"
}

// user returns the ids that Paddock's own user has in a container, and the flags that make it so.
func (r *runtime) user() (uid, gid int, flags []string) {
	switch {
	case r.rootless && r.podman && !r.remote:
		flags = []string{"--userns=keep-id"}
	case r.rootless:
		return 0, 0, nil
	case r.remapped:
		flags = []string{"--userns=host"}
	}
	return os.Geteuid(), os.Getegid(), flags
}

func (r *runtime) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, r.argv[0], slices.Concat(r.argv[1:], args)...)
	cmd.Dir = "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // the terminal's signals are for Paddock
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

// output runs the runtime to its end. An error holds what it said.
func (r *runtime) output(ctx context.Context, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errNoAnswer)
	defer cancel()
	output, err := r.command(ctx, args...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = cmp.Or(context.Cause(ctx), failure(exit.Stderr, err))
	}
	return output, err
}

var errNoAnswer = errors.New("the container's runtime did not answer within a minute")

// failure returns what the runtime said as an error, or err if it said nothing.
func failure(said []byte, err error) error {
	if said = bytes.TrimSpace(said); len(said) > 0 {
		return errors.New(string(said[max(0, len(said)-2048):]))
	}
	return err
}
