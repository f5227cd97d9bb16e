package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/managed"
	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/internal/text/suggest"
)

// managedVariable names a managed file, which applies in addition to the machine's.
const managedVariable = "PADDOCK_MANAGED_CONFIG"

// An outerDocument is the structure of a managed or personal file.
type outerDocument struct {
	Model         *model            `yaml:"model"`
	Permissions   []rule            `yaml:"permissions"`
	InterruptOn   map[string]review `yaml:"interrupt_on"`
	Webhooks      []webhook         `yaml:"webhooks"`
	Hooks         []hook            `yaml:"hooks"`
	SubagentFiles []string          `yaml:"subagent_files"`
	SettingsFiles []string          `yaml:"settings_files"`
	Allow         ceilings          `yaml:"allow"`
}

// An outerFile is a managed or personal file.
type outerFile struct {
	source
	doc     outerDocument
	managed bool
}

// personalDirs returns the folder of the personal file and the trust records,
// followed by the default one if XDG_CONFIG_HOME has replaced that. It returns nothing
// for a user without a home folder.
func personalDirs() (dirs []string) {
	if dir := os.Getenv("XDG_CONFIG_HOME"); filepath.IsAbs(dir) {
		dirs = append(dirs, filepath.Join(dir, "paddock"))
	}
	if home, err := os.UserHomeDir(); err == nil && filepath.IsAbs(home) {
		dirs = append(dirs, filepath.Join(home, ".config", "paddock"))
	}
	return slices.Compact(dirs)
}

// loadOuter reads the outer files that exist, the outermost first.
func loadOuter() (files []*outerFile, err error) {
	var errs []error
	add := func(path string, isManaged bool) {
		if slices.ContainsFunc(files, func(o *outerFile) bool { return o.path == path }) {
			return
		}
		o := &outerFile{source: source{name: path, path: path}, managed: isManaged}
		files, errs = append(files, o), append(errs, o.load())
	}
	// Lstat, so that a link to a missing file is an error and not an absent policy.
	if _, err := os.Lstat(managed.Path()); !isAbsent(err) {
		add(managed.Path(), true)
	}
	if named := os.Getenv(managedVariable); named != "" {
		path, err := filepath.Abs(named)
		if err != nil {
			return nil, err
		}
		if _, err := os.Lstat(path); isAbsent(err) {
			return nil, &Error{File: path, Err: fmt.Errorf("%s names this file, which does not exist: correct the variable, or unset it", managedVariable)}
		}
		add(path, true)
	}
	if dirs := personalDirs(); dirs != nil {
		// A folder that this user cannot enter is someone else's, as after su.
		path := filepath.Join(dirs[0], "config.yaml")
		if _, err := os.Lstat(path); !isAbsent(err) && !errors.Is(err, fs.ErrPermission) {
			add(path, false)
		}
	}
	return files, errors.Join(errs...)
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

func (o *outerFile) load() error {
	text, err := readText(o.path)
	if err != nil {
		return &Error{File: o.name, Err: fmt.Errorf("its rules cannot be read, so nothing runs until it is repaired or removed: %w", err)}
	}
	if err := o.decode(text, &o.doc); err != nil {
		return err
	}
	if o.managed && o.lines == nil {
		return &Error{File: o.name, Err: errors.New("the managed file is empty, as if it had been cut short: restore it, or write {} for no rules")}
	}
	v := &validator{File: o.asFile()}
	if o.doc.Model != nil {
		v.model("model", *o.doc.Model)
	}
	v.rules("permissions", o.doc.Permissions)
	for i, r := range o.doc.Permissions {
		if r.AcceptEdits {
			v.fail(item("permissions", i)+".accept_edits", "%w", rules.ErrOuterMarked)
		}
	}
	v.reviews("interrupt_on", o.doc.InterruptOn)
	v.webhooks()
	v.hooks(o.doc.Hooks, anyProjectMayOffer)
	v.ceilings(o.doc.Allow)
	for name := range o.doc.InterruptOn {
		if strings.Contains(name, "*") {
			v.fail("interrupt_on."+name, "a pattern works only in a project's file: name each tool, as SERVER_TOOL")
		} else if !slices.Contains(builtinTools, name) && !anyProjectMayOffer(name) {
			v.fail("interrupt_on."+name, "unknown tool %q: %s", name, suggest.From(name, builtinTools))
		}
	}
	return v.err()
}

// asFile lets the code for a project's settings work on an outer file's.
func (o *outerFile) asFile() *File {
	return &File{source: o.source, doc: document{Webhooks: o.doc.Webhooks}}
}

// allWebhooks returns the webhooks of the outer files and of the project. Each is under
// the ceilings of the files outside its own.
func (f *File) allWebhooks(offline bool) (all []paddock.Webhook, err error) {
	var files []*File
	for i, o := range f.outer {
		file := o.asFile()
		file.outer, files = f.outer[:i], append(files, file)
	}
	for _, file := range append(files, f) {
		own, err := file.webhooks(offline)
		if err != nil {
			return nil, err
		}
		for _, hook := range own {
			if !slices.Contains(all, hook) {
				all = append(all, hook)
			}
		}
	}
	return all, nil
}

// defaultModel returns the innermost of the files that name a model, or nil.
func defaultModel(files []*outerFile) *outerFile {
	for _, o := range slices.Backward(files) {
		if o.doc.Model != nil {
			return o
		}
	}
	return nil
}

// DefaultModel returns the name of the model that the outer files give to a
// project that names none, or "".
func DefaultModel() (string, error) {
	files, err := loadOuter()
	if o := defaultModel(files); err == nil && o != nil {
		return o.doc.Model.Name, nil
	}
	return "", err
}

// Layers returns the paths of the outer files that apply, the outermost first. They
// are also the names of the layers that [File.Build] returns.
func (f *File) Layers() (paths []string) {
	for _, o := range f.outer {
		paths = append(paths, o.name)
	}
	return paths
}

// Managed reports whether a managed file applies.
func (f *File) Managed() bool {
	return slices.ContainsFunc(f.outer, func(o *outerFile) bool { return o.managed })
}

// LayerRuleLine is [File.RuleLine] for one of [File.Layers]. It returns 0 for any other name.
func (f *File) LayerRuleLine(layer string, rule int) int {
	for _, o := range f.outer {
		if o.name == layer {
			return o.ruleLine(rule)
		}
	}
	return 0
}

// addLayers puts the agent under the outer files, and keeps it from writing them. It
// also protects the places where such files would be, so that it cannot create one.
func (f *File) addLayers(cfg *paddock.Config) {
	protected := append(personalDirs(), managed.Path())
	for _, o := range f.outer {
		cfg.Layers = append(cfg.Layers, paddock.Layer{Name: o.name, Permissions: toRules(o.doc.Permissions), InterruptOn: toReviews(o.doc.InterruptOn, nil)})
		protected = append(protected, o.path)
		if o.doc.Model != nil {
			for _, m := range o.withAbsScript(*o.doc.Model).withFallbacks() {
				protected = append(protected, m.scriptFile())
			}
		}
	}
	for _, path := range protected {
		if path != "" && !slices.Contains(cfg.ProtectedPaths, path) {
			cfg.ProtectedPaths = append(cfg.ProtectedPaths, path)
		}
	}
}
