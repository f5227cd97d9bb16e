package project

import (
	"embed"
	"strconv"
	"strings"
	"text/template"
)

//go:embed *.tmpl
var templates embed.FS

// Config returns a paddock.yaml for the project, which is mounted from the
// folder at disk, as seen from that file.
func (p *Project) Config(model, disk string) ([]byte, error) {
	return render("paddock.yaml.tmpl", struct {
		*Project
		Model, Disk string
	}{p, model, disk})
}

// Instructions returns a first AGENTS.md.
func (p *Project) Instructions() ([]byte, error) { return render("AGENTS.md.tmpl", p) }

func render(name string, data any) ([]byte, error) {
	page, err := template.New(name).Funcs(template.FuncMap{"join": strings.Join, "yaml": scalar, "literal": literal}).ParseFS(templates, name)
	if err != nil {
		return nil, err
	}
	var text strings.Builder
	err = page.Execute(&text, data)
	return []byte(text.String()), err
}

// scalar writes text so that YAML reads it back unchanged.
func scalar(text string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-*:"
	if text == "" || strings.Trim(text, plain) != "" || strings.ContainsAny(text[:1], "*-:") || strings.HasSuffix(text, ":") {
		return strconv.Quote(text)
	}
	return text
}

// literal returns the pattern that matches one file of the project. A character
// that a rule cannot name is matched by a wildcard.
func literal(name string) string {
	pattern := []byte("/workspace/")
	for _, r := range name {
		switch {
		case strings.ContainsRune(`*?[]{}(`, r):
			pattern = append(pattern, '\\', byte(r))
		case r == '\\' || r == '\ufffd' || !strconv.IsPrint(r):
			pattern = append(pattern, '?')
		default:
			pattern = append(pattern, string(r)...)
		}
	}
	return scalar(string(pattern))
}
