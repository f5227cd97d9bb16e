package config

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/agentfiles"
)

// outsideKeys are the keys whose values reach outside the project, wherever in the
// document they stand. Mounts of folders and exposed paths are handled separately.
var outsideKeys = []string{
	"mcp_servers", "webhooks", "hooks", "base_url", "api_key_env", "headers", "s3", "endpoint", "region",
	"network", "ask_hosts", "unconfined", "image", "runtime", "oidc", "public_url", "mask_secrets",
	"cors_origins", "allowed_hosts", "accept_edits",
}

// A Setting is one value in a configuration file.
type Setting struct {
	Key   string // such as "mcp_servers.docs.command"
	Value string // as Go would quote it
}

// Outside returns, sorted by key, the settings of the project's own file that reach
// outside the project: those that start programs, send data or variables somewhere,
// or show the agent other folders. No variable is expanded.
func (f *File) Outside() []Setting {
	doc := f.doc
	if f.modelFrom != nil {
		doc.Model = model{}
	}
	if f.Sandbox("") == nil {
		doc.Sandbox = nil
	}
	settings := append(findOutside("", reflect.ValueOf(doc), false), f.outsideImports()...)
	add := func(key, value string) { settings = append(settings, Setting{key, fmt.Sprintf("%q", value)}) }
	for place, m := range doc.models() {
		// The provider chooses the key that is sent, and an ARN names an account and a region.
		if provider, name, _ := m.split(); strings.HasPrefix(name, "arn:") {
			add(place, m.Name)
		} else if m.BaseURL+m.APIKeyEnv != "" || len(m.Headers) > 0 {
			add(place, provider+":*")
		}
	}
	project := realPath(filepath.Dir(f.path))
	for at, m := range doc.Mounts {
		if m.Disk == "" {
			continue
		}
		folder := realPath(f.hostPath(m.Disk))
		if relative, err := filepath.Rel(project, folder); err == nil && filepath.IsLocal(relative) {
			continue
		}
		if add("mounts."+at+".disk", folder); m.ReadOnly {
			settings = append(settings, Setting{"mounts." + at + ".read_only", "true"})
		}
	}
	if doc.Sandbox != nil {
		for i, typed := range doc.Sandbox.Expose {
			add(item("sandbox.expose", i), realPath(f.hostPath(typed)))
		}
	}
	slices.SortFunc(settings, func(a, b Setting) int { return strings.Compare(a.Key+"\x00"+a.Value, b.Key+"\x00"+b.Value) })
	return settings
}

// findOutside returns the values at and below outsideKeys. It goes by the document's
// structure, so that a key that is added to such a section is covered too.
func findOutside(place string, value reflect.Value, outside bool) (found []Setting) {
	switch kind := value.Kind(); {
	case kind == reflect.Pointer:
		if !value.IsNil() {
			return findOutside(place, value.Elem(), outside)
		}
	case kind == reflect.Struct:
		for field, inner := range value.Fields() {
			if key := field.Tag.Get("yaml"); key != "" && !inner.IsZero() {
				found = append(found, findOutside(strings.TrimPrefix(place+"."+key, "."), inner, outside || slices.Contains(outsideKeys, key))...)
			}
		}
	case kind == reflect.Map:
		for key, inner := range value.Seq2() {
			found = append(found, findOutside(place+"."+key.String(), inner, outside)...)
		}
	case kind == reflect.Slice && value.Type().Elem().Kind() != reflect.String:
		for i := range value.Len() {
			found = append(found, findOutside(item(place, i), value.Index(i), outside)...)
		}
	case !outside:
	case kind == reflect.String || kind == reflect.Slice:
		return []Setting{{place, fmt.Sprintf("%q", value)}}
	default:
		return []Setting{{place, fmt.Sprint(value)}}
	}
	return found
}

func realPath(path string) string { return agentfiles.RealPath(path) }

// A trustRecord says that the user has accepted a file's outside settings. Each has a
// file of its own, so that two commands never overwrite each other's.
type trustRecord struct {
	Path   string `json:"path"`
	Digest string `json:"digest"`
}

// trustedPath returns the name under which a configuration file is trusted. A link to
// the file itself is not followed, since paths in it are relative to the link.
func trustedPath(absolute string) string {
	return filepath.Join(realPath(filepath.Dir(absolute)), filepath.Base(absolute))
}

func recordFile(trusted string) (string, error) {
	dirs := personalDirs()
	if dirs == nil {
		return "", errors.New("there is no folder to record trust in: set HOME or XDG_CONFIG_HOME")
	}
	return filepath.Join(dirs[0], "trust", fmt.Sprintf("%x.json", sha256.Sum256([]byte(trusted)))), nil
}

func (f *File) trustRecord(settings []Setting) trustRecord {
	return trustRecord{trustedPath(f.path), fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q", trustedPath(f.path), settings)))}
}

// Trusted reports whether [File.Outside] is empty, or is as it was when this user
// called [File.Trust]. A record that cannot be read counts as none.
func (f *File) Trusted() bool {
	settings := f.Outside()
	if len(settings) == 0 {
		return true
	}
	want := f.trustRecord(settings)
	name, err := recordFile(want.Path)
	if err != nil {
		return false
	}
	var got trustRecord
	text, err := readText(name)
	return err == nil && json.Unmarshal([]byte(text), &got) == nil && got.Digest == want.Digest
}

// Trust records, beside the personal file, that this user accepts [File.Outside].
// It records nothing if there are no such settings.
func (f *File) Trust() error {
	settings := f.Outside()
	if len(settings) == 0 {
		return nil
	}
	record := f.trustRecord(settings)
	name, err := recordFile(record.Path)
	if err != nil {
		return err
	}
	if err := writeRecord(name, record); err != nil {
		return fmt.Errorf("trust cannot be recorded: %w: make that folder writable, or set XDG_CONFIG_HOME to another", err)
	}
	return nil
}

// writeRecord replaces the file in one step, so that no reader sees a part of it.
func writeRecord(name string, record trustRecord) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(name), ".new-")
	if err != nil {
		return err
	}
	if err = errors.Join(json.NewEncoder(file).Encode(record), file.Close()); err == nil {
		err = os.Rename(file.Name(), name)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return nil
}

// RevokeTrust undoes [File.Trust] for a configuration file, which may be broken or
// gone. It reports whether there was a record.
func RevokeTrust(configFile string) (bool, error) {
	path, err := filepath.Abs(configFile)
	if err != nil {
		return false, err
	}
	name, err := recordFile(trustedPath(path))
	if err != nil {
		return false, err
	}
	if err = os.Remove(name); isAbsent(err) {
		return false, nil
	}
	return err == nil, err
}
