//go:build unix

package container

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/executor/plan"
)

// An Executor runs commands in containers of one image.
type Executor struct {
	host    *plan.Host
	runtime *runtime
	name    string // of the image
	id      string // which stays the same if the name is given to another image
	volumes []string
	image   plan.Image
	// sh is a path once the image has been surveyed, since its PATH may lead into the workspace.
	sh string
	// limited lists the limits that the runtime was seen to enforce.
	limited []string
	hasGit  bool
}

// New returns an executor for an image that the runtime already has. It never pulls one.
// If command is empty, the runtime is podman, or else docker.
func New(ctx context.Context, h *plan.Host, image string, command []string) (*Executor, error) {
	r, err := findRuntime(ctx, h, command)
	if err != nil {
		return nil, err
	}
	e := &Executor{host: h, runtime: r, name: image, sh: "sh"}
	e.image.UID, e.image.GID, _ = r.user()
	if err := e.inspect(ctx); err != nil {
		return nil, err
	}
	if err := e.survey(ctx); err != nil {
		return nil, fmt.Errorf("%s could not run sh in %s (%w): check that the image has sh, and that `%s run %[2]s` works", r.name(), image, err, r.typed)
	}
	return e, nil
}

func (e *Executor) inspect(ctx context.Context) error {
	var found []struct {
		ID     string
		Config struct{ Volumes map[string]struct{} }
	}
	data, err := e.runtime.output(ctx, "image", "inspect", e.name)
	if err != nil {
		return fmt.Errorf("%s does not have the image %s (%w): run `%s pull %[2]s`", e.runtime.name(), e.name, err, e.runtime.typed)
	}
	if err := json.Unmarshal(data, &found); err != nil || len(found) != 1 {
		return fmt.Errorf("%s did not describe one image called %s: give its full name in sandbox.image", e.runtime.name(), e.name)
	}
	e.id, e.volumes = found[0].ID, slices.Sorted(maps.Keys(found[0].Config.Volumes))
	return nil
}

// surveyScript prints the image's shells, whether it has git, the paths that it uses,
// and which of the limits $1 and $2 are in force. Some runtimes accept a limit and ignore it.
const surveyScript = `for sh in /bin/sh "$(command -v sh)"; do [ -x "$sh" ] && { echo "sh $sh"; break; }; done
[ -x "$(command -v bash)" ] && echo "bash $(command -v bash)"
[ -x "$(command -v git)" ] && echo git
for top in /* /.[!.]*; do
	for inner in "$top"/* "$top"/.[!.]*; do
		[ -d "$top" ] && [ ! -h "$top" ] && [ -r "$top" ] && [ ! -e "$inner" ] || { echo "own $top"; break; }
	done
done
cd /sys/fs/cgroup || exit 0
for file in pids.max pids/pids.max; do read -r n < $file && [ "$n" = "$1" ] && echo limit processes; done
for file in memory.max memory/memory.limit_in_bytes; do read -r n < $file && [ "$n" = "$2" ] && echo limit memory; done
exit 0`

// survey looks at the image from inside.
func (e *Executor) survey(ctx context.Context) error {
	limits := executor.Limits{Processes: 64, Memory: 256 << 20}
	args, err := e.runArgs(nil, limits)
	if err != nil {
		return err
	}
	output, err := e.runtime.output(ctx, append(args, e.id, "-c", surveyScript, "sh", strconv.Itoa(limits.Processes+processSlack), strconv.FormatInt(limits.Memory, 10))...)
	for line := range strings.Lines(string(output)) {
		switch kind, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " "); kind {
		case "sh":
			e.sh, e.image.Shell = value, value
		case "bash":
			e.image.Shell = value
		case "git":
			e.hasGit = true
		case "own":
			e.image.Own = append(e.image.Own, value)
		case "limit":
			e.limited = append(e.limited, value)
		}
	}
	if err == nil && !path.IsAbs(e.sh) {
		return errors.New("it found no shell on its PATH")
	}
	return err
}

// Describe implements [executor.Executor].
func (e *Executor) Describe() executor.Description {
	gaps := []string{
		"Commands have the image's programs, and none of this machine's unless sandbox.expose lists them.",
		"Commands cannot add to /. Files directly in the workspace's root, and folders there whose names the image uses, are only below " + plan.Workspace + ".",
		relayGap,
		"Passing the limit on processes or memory ends the session's jobs too.",
		"A job can hold up the container's first process. If Paddock is killed meanwhile, the container lives on, still confined, with the label paddock=sandbox.",
		"System calls are filtered by the runtime's own profile, not by Paddock's.",
	}
	for _, limit := range []string{"processes", "memory"} {
		if !slices.Contains(e.limited, limit) {
			gaps = append(gaps, fmt.Sprintf("The limit on %s is not enforced, because %s has no control group for it here.", limit, e.runtime.name()))
		}
	}
	if r := e.runtime; !r.podman || r.remote {
		gaps = append(gaps, "Paddock's own tests have run this tier only with podman on Linux.")
	}
	return executor.Description{Tier: "container", Means: "a " + e.runtime.name() + " container of " + e.name, Gaps: gaps, Shell: e.image.Shell, ImageLacksGit: !e.hasGit}
}

// Plan implements [executor.Executor].
func (e *Executor) Plan(spec executor.Spec) (executor.Layout, error) {
	return plan.InImage(e.host, e.image, spec)
}
