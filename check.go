package paddock

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"sync"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/internal/secret"
	"github.com/paddock/paddock/internal/text/textfile"
	"github.com/paddock/paddock/policy"
)

// A Finding is a way in which the rules may not do what their author meant.
type Finding struct {
	Code     string `json:"code"`
	Severity string `json:"severity"` // error or warning
	Message  string `json:"message"`
	// Mend says how to fix the problem.
	Mend string `json:"mend"`
	// Rule is the rule's position in [Config.Permissions], counting from 1. It is
	// zero if the finding is not about a single rule.
	Rule int    `json:"rule,omitempty"`
	Path string `json:"path,omitempty"`
	// Layer, if set, names the [Layer] that the finding is about. Rule is then a
	// position in that layer's rules.
	Layer string `json:"layer,omitempty"`
	// Subagent, if set, names the subagent in whose own rules Rule is a position.
	Subagent string `json:"subagent,omitempty"`
}

// installedFolders hold third-party files. Test keys in them are not the
// project's secrets.
var installedFolders = []string{".git", "node_modules", ".venv", "venv", "site-packages"}

// Check looks for likely mistakes in the agent's rules. It also checks the
// rules against the files that are now on the agent's disk mounts.
func (a *Agent) Check(ctx context.Context) ([]Finding, error) {
	w, err := a.Workspace(ctx, "", "policy-check")
	if err != nil {
		return nil, err
	}
	defer w.Close()
	exposed, err := a.readableSecrets(ctx, w.files)
	if err != nil {
		return nil, err
	}
	lintLayer := func(layer Layer) rules.LintLayer {
		return rules.LintLayer{Name: layer.Name, Rules: layer.Permissions, InterruptOn: slices.Collect(maps.Keys(layer.InterruptOn))}
	}
	findings := rules.Lint(rules.LintInput{
		Layers: convert(a.info.Layers, lintLayer), Subagents: convert(a.info.SubagentRules, lintLayer),
		Rules: a.info.Permissions, Memory: a.info.Memory, InterruptOn: a.info.InterruptOn, ReadableDiskFiles: slices.Values(exposed),
		SuggestPath: func(path string) (string, bool) { return w.files.View(gate.DenyInterrupts).WithMount(ctx, path) },
		Judge: func(op policy.Op, path string) policy.Verdict {
			verdict, judgeErr := w.Explain(ctx, op, path)
			if judgeErr != nil {
				err = judgeErr
			}
			return verdict
		},
	})
	return convert(findings, func(f rules.Finding) Finding { return Finding(f) }), err
}

func (a *Agent) readableSecrets(ctx context.Context, files *gate.Workspace) ([]string, error) {
	var mu sync.Mutex
	var paths []string
	for _, mount := range a.info.Mounts {
		if mount.HostDir == "" {
			continue
		}
		err := files.View(gate.DenyInterrupts).Walk(ctx, mount.Path, func(entry gate.Entry) error {
			switch {
			case entry.Type().IsDir() && slices.Contains(installedFolders, path.Base(entry.Path())):
				return fs.SkipDir
			case !entry.Type().IsDir() && secret.LooksSecret(entry.Path()) && !isHarmless(ctx, files, entry.Path()):
				mu.Lock()
				defer mu.Unlock()
				paths = append(paths, entry.Path())
			}
			return nil
		})
		if err != nil && !errors.Is(err, fs.ErrPermission) {
			return nil, err
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths), nil
}

// isHarmless reports whether a file that is named like a secret holds only settings.
func isHarmless(ctx context.Context, files *gate.Workspace, name string) bool {
	if !secret.MayBeHarmless(name) {
		return false
	}
	file, err := files.View(gate.DenyInterrupts).Open(ctx, name)
	if err != nil {
		return false
	}
	defer file.Close()
	text, err := textfile.Read(file, 4<<20)
	return err == nil && secret.Harmless(name, text)
}
