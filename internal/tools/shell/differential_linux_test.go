package shell

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/gate/gatetest"
	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/sandbox"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.checks", "40")
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

func drawRules(t *rapid.T) []policy.Rule {
	pattern := rapid.SampledFrom([]string{
		"/**", "/**/.env", "/**/*.md", "/ws/**", "/ws/*", "/ws/a", "/ws/a/**", "/ws/*/b/**", "/**/b", "/ws/{a,b}/f", "/ws/f",
		"/ws/hard", "/ws/link", "/ws/link/**", "/ws/link/f", "/notes/a/**", "/notes/**",
	})
	return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) policy.Rule {
		return rule(policy.Mode(rapid.IntRange(0, 2).Draw(t, "mode")), policy.Op(rapid.IntRange(1, 3).Draw(t, "ops")), pattern.Draw(t, "pattern"))
	}), 1, 5).Draw(t, "rules")
}

// For any rules and tree, a command and the file tools see the same names, read
// the same files, and get the same verdict for writing each.
func TestCommandsAndToolsAgree(t *testing.T) {
	if testing.Short() {
		must(t, flag.Set("rapid.checks", "10"))
	}
	open(t, gate.Config{}, sandbox.Config{})
	var paths []string
	for _, dir := range []string{"", "a/", "b/", "a/b/"} {
		paths = append(paths, dir+"f", dir+".env", dir+"n o.md")
	}
	rapid.Check(t, func(rt *rapid.T) {
		dir := t.TempDir()
		existing := rapid.SliceOfNDistinct(rapid.SampledFrom(paths), 1, -1, rapid.ID).Draw(rt, "files")
		for _, name := range existing {
			tree(t, dir, map[string]string{name: name})
		}
		if rapid.Bool().Draw(rt, "hard link") {
			must(t, os.Link(filepath.Join(dir, existing[0]), dir+"/hard"))
		}
		if target := rapid.SampledFrom([]string{"", "a", "a/b", "f", ".env"}).Draw(rt, "link"); target != "" {
			must(t, os.Symlink(target, dir+"/link"))
		}
		b := open(t, gate.Config{Mounts: []backend.Mount{{Path: "/ws", Backend: backend.Disk(dir)}, {Path: "/notes", Backend: backend.State()}}}, eitherLayout())
		all := []string{"/ws/hard"}
		for _, name := range paths {
			if all = append(all, "/ws/"+name, "/notes/"+name); slices.Contains(existing, name) {
				b.write("/notes/"+name, name)
			}
		}
		set, err := rules.Compile(drawRules(rt), rules.Options{})
		must(t, err)
		w := b.Narrow(set)

		// Reading.
		var mu sync.Mutex
		var listed []string
		for _, root := range []string{"/ws", "/notes"} {
			_ = w.View(gate.DenyInterrupts).Walk(t.Context(), root, func(e gate.Entry) error { // a root may be denied
				if e.Type().IsRegular() {
					r, err := e.Open()
					if err != nil {
						return nil
					}
					r.Close()
				}
				mu.Lock()
				defer mu.Unlock()
				if e.Path() != root {
					listed = append(listed, e.Path())
				}
				return nil
			})
		}
		tools := &fixture{Workspace: &gatetest.Workspace{Workspace: w}, t: t}
		want, script := map[string]bool{}, `find /ws /notes -mindepth 1 -printf 'lists %p\n'`
		for _, name := range listed {
			want["lists "+name] = true
		}
		for _, name := range append(all, "/ws/link", "/ws/link/f", "/ws/link/.env", "/ws/link/n o.md") {
			script += fmt.Sprintf("\ntest -f %q && { read -r x < %[1]q; echo reads %[1]q \"$x\"; }", name)
			if content, err := tools.read(name); err == nil {
				want["reads "+name+" "+content] = true
			}
		}
		o := b.call(t.Context(), w, &outcome{}, map[string]any{"command": script})
		got := map[string]bool{}
		for line := range strings.Lines(o.streamed) {
			got[strings.TrimSpace(line)] = true
		}
		if o.err != nil || !maps.Equal(got, want) {
			rt.Fatalf("the command: %q, %v\nthe tools:   %q", slices.Sorted(maps.Keys(got)), o.err, slices.Sorted(maps.Keys(want)))
		}

		// Writing. Nothing is applied, so each side starts from the same tree.
		changed := func(view *gate.View) (paths []string, mode policy.Mode) {
			staged, err := view.Finalize(t.Context())
			must(t, err)
			for change, err := range gate.Changes(t.Context(), b.Blobs, staged.Set) {
				if must(t, err); change.After != nil && change.After.Hash != "" {
					paths = append(paths, change.Path)
				}
			}
			return paths, staged.Verdict.Mode
		}
		byTools, byCommand, blind := w.View(gate.RecordInterrupts), w.View(gate.DenyInterrupts), false
		script = "mkdir -p /ws/{a/b,b} /notes/{a/b,b}"
		for _, name := range all {
			script += fmt.Sprintf("; echo new > %q", name)
			_, err := b.read(name)
			blind = byTools.Write(t.Context(), name, strings.NewReader("new\n")) == nil && err == nil && !want["lists "+name] || blind
		}
		_, err = b.tool.Call(gate.WithView(t.Context(), byCommand), fmt.Appendf(nil, `{"command":%q}`, script))
		wantPaths, wantMode := changed(byTools)
		if blind { // the only difference: a command needs approval to overwrite a hidden file
			wantMode = policy.Interrupt
		}
		if gotPaths, gotMode := changed(byCommand); err != nil || !slices.Equal(gotPaths, wantPaths) || gotMode != wantMode {
			rt.Fatalf("the command: %q %v, %v\nthe tools:   %q %v", gotPaths, gotMode, err, wantPaths, wantMode)
		}
	})
}
