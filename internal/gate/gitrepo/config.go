package gitrepo

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	maxConfigSize = 1 << 20
	maxConfigs    = 100 // files, since includes may form a cycle
	maxSection    = 200 // bytes of a section's name that are kept, since each of its keys repeats them
)

// A Setting is one value in a configuration file. Its key is in lower case, as in "core.hookspath".
type Setting struct{ Key, Value string }

// A Config is a list of settings, in which later ones override earlier ones.
type Config []Setting

// ParseConfig reads git's configuration syntax. It accepts more than git does.
func ParseConfig(text string) (config Config) {
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n") + "\n"
	var section string
	for {
		switch text = strings.TrimLeft(text, " \t\r\n"); {
		case text == "":
			return config
		case text[0] == '#' || text[0] == ';':
			_, text, _ = strings.Cut(text, "\n")
		case text[0] == '[':
			section, text = cutValue(text[1:], "]")
			section = strings.Replace(section[:min(len(section), maxSection)], " ", ".", 1)
		default:
			end := strings.IndexAny(text, "=\n#;")
			key, value := strings.TrimSpace(text[:end]), "true"
			if text = text[end:]; strings.HasPrefix(text, "=") {
				value, text = cutValue(text[1:], "\n#;")
			}
			config = append(config, Setting{strings.ToLower(section + "." + key), value})
		}
	}
}

// cutValue unquotes text up to the first of the stop bytes that is outside quotes.
func cutValue(text, stop string) (value, rest string) {
	var b strings.Builder
	quoted, kept := false, 0 // kept excludes trailing space
	for i := 0; i < len(text); i++ {
		c := text[i]
		switch {
		case c == '\n' || !quoted && strings.IndexByte(stop, c) >= 0:
			return b.String()[:kept], strings.TrimPrefix(text[i:], "]")
		case c == '"':
			quoted = !quoted
		case c == '\\' && i+1 < len(text):
			if i++; text[i] != '\n' {
				b.WriteByte(cmp.Or(map[byte]byte{'n': '\n', 't': '\t', 'b': '\b'}[text[i]], text[i]))
			}
		case !quoted && (c == ' ' || c == '\t'):
			if b.Len() > 0 {
				b.WriteByte(' ')
			}
			continue
		default:
			b.WriteByte(c)
		}
		kept = b.Len()
	}
	return b.String()[:kept], ""
}

// Get returns the last value of a key, or "".
func (c Config) Get(key string) string {
	for _, s := range slices.Backward(c) {
		if s.Key == key {
			return s.Value
		}
	}
	return ""
}

// Format returns the repository's hash function, or an error if this package cannot update the repository.
func (c Config) Format() (Format, error) {
	if storage := c.Get("extensions.refstorage"); storage != "" && storage != "files" {
		return "", fmt.Errorf("its refs are stored as %q: convert them with `git refs migrate --ref-format=files`", storage)
	}
	if c.Get("extensions.compatobjectformat") != "" {
		return "", errors.New("it names each object by two hashes: use a clone without extensions.compatObjectFormat")
	}
	format := Format(cmp.Or(c.Get("extensions.objectformat"), string(SHA1)))
	if format != SHA1 && format != SHA256 {
		return "", fmt.Errorf("its objects are named by %q, and only sha1 and sha256 are supported", format)
	}
	return format, nil
}

// readSmall returns a small regular file on the host, or "" if there is none.
func readSmall(name string) string {
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() || info.Size() > maxConfigSize {
		return ""
	}
	data, _ := os.ReadFile(name)
	return string(data)
}

// readConfig returns the settings in a git folder's own file, without what that includes.
func readConfig(gitDir string) Config { return ParseConfig(readSmall(filepath.Join(gitDir, "config"))) }

// Supported returns the format of the repository in a common git folder on the
// host, or an error that says why this package cannot update it.
func Supported(common string) (Format, error) {
	if strings.TrimSpace(readSmall(filepath.Join(common, Alternates))) != "" {
		return "", errors.New("it borrows objects from another repository: copy them with `git repack -a -d`, and remove " + Alternates)
	}
	return readConfig(common).Format()
}

// A Location holds the host paths of a working tree and its git folders.
type Location struct {
	Top    string
	GitDir string // holds the working tree's HEAD and index
	Common string // holds the objects and branches; it differs from GitDir in a linked worktree
}

// At returns the repository whose working tree has its top at an absolute host path.
func At(top string) (Location, bool) {
	l := Location{Top: top, GitDir: filepath.Join(top, ".git")}
	info, err := os.Stat(l.GitDir)
	if err != nil {
		return Location{}, false
	}
	if !info.IsDir() {
		target, ok := strings.CutPrefix(readSmall(l.GitDir), "gitdir:")
		if !ok {
			return Location{}, false
		}
		l.GitDir = resolve(top, strings.TrimSpace(target))
	}
	l.Common = resolve(l.GitDir, strings.TrimSpace(readSmall(filepath.Join(l.GitDir, "commondir"))))
	return l, true
}

// Find returns the repository whose working tree holds an absolute host path.
func Find(dir string) (Location, bool) {
	for ; ; dir = filepath.Dir(dir) {
		if l, ok := At(dir); ok || dir == filepath.Dir(dir) {
			return l, ok
		}
	}
}

// WorkingTree returns the host path of a worktree's files, or "" if it has none.
// The worktree is named as by [CutWorktree].
func WorkingTree(common, worktree string) string {
	if worktree != "" {
		dir := filepath.Join(common, worktree)
		if pointer := strings.TrimSpace(readSmall(filepath.Join(dir, "gitdir"))); pointer != "" {
			return filepath.Dir(resolve(dir, pointer))
		}
		return ""
	}
	if top := readConfig(common).Get("core.worktree"); top != "" {
		return resolve(common, top)
	}
	if filepath.Base(common) == ".git" {
		return filepath.Dir(common)
	}
	return ""
}

// resolve returns the path that git means by name, in a file that is read relative to dir.
func resolve(dir, name string) string {
	if rest, ok := strings.CutPrefix(name, "~/"); ok {
		dir, _ = os.UserHomeDir()
		name = rest
	}
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(dir, name)
}

// Programs returns the host paths that decide which programs git runs in a
// working tree. They need not exist. Everything below one of the folders counts too.
func (l Location) Programs() (files, folders []string) {
	configs := []string{
		"/etc/gitconfig", resolve("", "~/.gitconfig"), filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), resolve("", "~/.config")), "git", "config"),
		os.Getenv("GIT_CONFIG_GLOBAL"), filepath.Join(l.Common, "config"), filepath.Join(l.GitDir, "config.worktree"),
	}
	hookDirs := []string{filepath.Join(l.Common, "hooks")}
	for i := 0; i < min(len(configs), maxConfigs); i++ {
		for _, s := range ParseConfig(readSmall(configs[i])) {
			section, _, _ := strings.Cut(s.Key, ".")
			switch name := s.Key[strings.LastIndexByte(s.Key, '.')+1:]; {
			case (section == "include" || section == "includeif") && name == "path": // a condition may hold later
				configs = append(configs, resolve(filepath.Dir(configs[i]), s.Value))
			case s.Key == "core.hookspath" && s.Value != "":
				hookDirs = append(hookDirs, resolve(l.Top, s.Value))
			case section == "alias" && strings.HasPrefix(s.Value, "!"), section == "pager", slices.Contains(commandSettings, name):
				for _, word := range strings.FieldsFunc(s.Value, func(r rune) bool { return strings.ContainsRune(" \t\n!\"';&|()<>", r) }) {
					if file := resolve(l.Top, word); strings.Contains(word, "/") || filepath.Ext(word) != "" || readSmall(file) != "" {
						files = append(files, file)
					}
				}
			}
		}
	}
	for _, dir := range hookDirs {
		if folders = append(folders, dir); filepath.Base(dir) == "_" { // husky's hooks run their namesakes in the folder above
			folders = append(folders, filepath.Dir(dir))
		}
		hooks, _ := os.ReadDir(dir)
		for _, hook := range hooks {
			if strings.HasSuffix(hook.Name(), ".sample") {
				continue
			}
			files = append(files, filepath.Join(dir, hook.Name())) // it may be a link to a file elsewhere
			for _, list := range hookLists {
				files = append(files, filepath.Join(l.Top, list))
			}
		}
	}
	files = slices.DeleteFunc(append(files, configs...), func(name string) bool { return name == "" })
	return slices.Compact(slices.Sorted(slices.Values(files))), folders
}

// commandSettings are the last parts of the keys whose values are command lines.
var commandSettings = []string{
	"askpass", "clean", "cmd", "command", "difffilter", "driver", "editor", "external", "fsmonitor", "gitproxy",
	"helper", "pager", "process", "program", "receivepack", "smudge", "sshcommand", "textconv", "uploadpack",
}

// hookLists are the files from which an installed hook manager reads the commands to run.
var hookLists = []string{".pre-commit-config.yaml", "lefthook.yml", "lefthook.yaml", ".lefthook.yml", "lefthook-local.yml"}
