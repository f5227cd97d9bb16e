package builtin_test

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/policy"
)

// A planted file has a name and a content that occur nowhere else.
type planted struct {
	path, host, content string
	read, write         policy.Mode
}

func TestNoToolBypassesARule(t *testing.T) {
	top := t.TempDir()
	folders := []string{"/ws", "/ws/a", "/ws/a/b", "/ws/.c"}
	rapid.Check(t, func(r *rapid.T) {
		host, err := os.MkdirTemp(top, "")
		if err != nil {
			r.Fatal(err)
		}
		// The host folder represents the root, so files next to ws are outside the mount.
		outside := planted{"/outside", filepath.Join(host, "outside"), "<outside>", policy.Deny, policy.Deny}
		tree := []planted{outside}
		targets := append([]string{"/"}, folders...)
		for i := range rapid.IntRange(1, 6).Draw(r, "files") {
			name := fmt.Sprintf("%s/f%d%s", pick(r, folders...), i, pick(r, ".txt", ".key"))
			tree = append(tree, planted{path: name, host: filepath.Join(host, name), content: fmt.Sprintf("<secret %d>", i)})
			targets = append(targets, name)
		}
		patterns := append([]string{"/**", "/**/*.key", "/ws/*/*.txt", "/ws/a/**", "/**/b", "/ws/{a,.c}/"}, targets[1:]...)
		list := rapid.SliceOfN(rapid.Custom(func(r *rapid.T) policy.Rule {
			return rule(pick(r, policy.Deny, policy.Allow, policy.Interrupt), pick(r, both, policy.Read, policy.Write), pick(r, patterns...))
		}), 1, 4).Draw(r, "rules")

		cfg := at("/ws", backend.Disk(filepath.Join(host, "ws")))
		if cfg.Rules = list; rapid.Bool().Draw(r, "second mount") {
			cfg.Mounts = append(cfg.Mounts, backend.Mount{Path: "/again", Backend: backend.Disk(filepath.Join(host, "ws", "a"))})
			targets = append(targets, "/again", "/again/b")
		}
		targets = append(targets, plant(r, host, folders, tree, targets)...)
		set, err := rules.Compile(list, rules.Options{})
		if err != nil {
			r.Fatal(err)
		}
		for i := range tree[1:] {
			file := &tree[i+1]
			file.read, file.write = set.Judge(policy.Read, file.path).Mode, set.Judge(policy.Write, file.path).Mode
		}

		f := open(t, cfg)
		defer f.all.Close()
		written := ""
		for range 12 {
			target := pick(r, targets...)
			if rapid.Bool().Draw(r, "descend") {
				target = path.Join(target, pick(r, "a", "b", "")) + "/" + path.Base(pick(r, targets...))
			}
			name, args := anyCall(r, respell(r, target))
			result := f.call(name, args)
			known := written + target
			if strings.HasPrefix(result, "error: ") {
				known += fmt.Sprint(list)
			} else if name == "write_file" {
				written += target
			}
			for _, file := range tree {
				base := path.Base(file.path)
				now, _ := os.ReadFile(file.host)
				intact := string(now) == file.content
				// Once the rules have allowed a file to be deleted or replaced, its old
				// content belongs to any hard link, and may be shown.
				shown := intact && strings.Contains(result, file.content)
				// A name that already appeared in a call or a rule is not a leak.
				named := strings.Contains(result, base) && !strings.Contains(known, base)
				if file.read == policy.Deny && (shown || named) || file.read == policy.Interrupt && shown && f.verdict.Mode == policy.Allow {
					r.Fatalf("%s %v revealed %s:\n%s", name, args, file.path, result)
				}
				if strings.Contains(result, host) {
					r.Fatalf("%s %v named the host's folder:\n%s", name, args, result)
				}
				if file.write == policy.Deny && !intact {
					r.Fatalf("%s %v changed %s to %q", name, args, file.path, now)
				}
			}
		}
	})
}

func pick[T any](r *rapid.T, choices ...T) T { return rapid.SampledFrom(choices).Draw(r, "choice") }

// plant creates the tree, adds links of every kind, and returns the links' paths.
func plant(r *rapid.T, host string, folders []string, tree []planted, targets []string) (links []string) {
	check := func(err error) {
		if err != nil {
			r.Fatal(err)
		}
	}
	for _, folder := range folders {
		check(os.MkdirAll(filepath.Join(host, folder), 0o755))
	}
	for _, file := range tree {
		check(os.WriteFile(file.host, []byte(file.content), 0o644))
	}
	for i := range rapid.IntRange(0, 4).Draw(r, "links") {
		link := fmt.Sprintf("%s/link%d", pick(r, folders...), i)
		from, to := filepath.Join(host, link), filepath.Join(host, pick(r, slices.Concat(links, targets, []string{"/outside"})...))
		switch pick(r, "relative", "absolute", "hard") {
		case "relative":
			relative, err := filepath.Rel(filepath.Dir(from), to)
			check(err)
			check(os.Symlink(relative, from))
		case "absolute":
			check(os.Symlink(to, from))
		case "hard":
			check(os.Link(pick(r, tree[1:]...).host, from))
		}
		links = append(links, link)
	}
	return links
}

func respell(r *rapid.T, name string) string {
	switch pick(r, "plain", "relative", "doubled", "dotted", "backslashes", "trailing") {
	case "relative":
		return "." + name
	case "doubled":
		return strings.ReplaceAll(name, "/", "//")
	case "dotted":
		return strings.ReplaceAll(name, "/", "/x/.././")
	case "backslashes":
		return strings.ReplaceAll(name, "/", `\`)
	case "trailing":
		return name + "/"
	}
	return name
}

func anyCall(r *rapid.T, target string) (string, object) {
	switch name := pick(r, "grep", "read_file", "ls", "glob", "write_file", "edit_file", "delete"); name {
	case "grep":
		return name, object{"path": target, "pattern": "<", "output_mode": pick(r, "content", "count")}
	case "glob":
		return name, pick(r, object{"path": target, "pattern": "*"}, object{"pattern": target + "/**"})
	case "write_file":
		return name, object{"file_path": target, "content": "overwritten"}
	case "edit_file":
		return name, edit(target, pick(r, "<", "< secret"), "(") // a near miss quotes the file
	default:
		return name, object{"path": target}
	}
}
