package script

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"

	"github.com/paddock/paddock/internal/text/textfile"
	"github.com/paddock/paddock/llm"
)

const maxFileSize = 16 << 20

// Load reads a file in the form that [Parse] describes.
func Load(path string) (llm.Model, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("script: %w", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return nil, fmt.Errorf("script: %w", err)
	}
	return Parse(path, data)
}

// Parse reads scripts from YAML or JSON. The name appears in errors, and its
// last element in the model's name.
//
//	scripts:                  # the first whose phrase is in the prompt
//	  - when: review
//	    steps: [{text: Looks good.}]
//	steps:                    # for any other prompt
//	  - calls: [{name: write_file, args: {file_path: /a.txt, content: hello}}]
//	    delay: 200ms
//	  - text: I wrote the file.
//	    word_delay: 20ms
//	    if_failed: {text: I could not write the file.}
func Parse(name string, data []byte) (llm.Model, error) {
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("%s: a script may be at most %d MB", name, maxFileSize>>20)
	}
	text, err := textfile.Decode(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	tree, err := parser.ParseBytes([]byte(text), 0)
	if err != nil {
		return nil, locate(name, tree, err)
	}
	m := &model{name: filepath.Base(name)}
	if err := m.load(tree); err != nil {
		return nil, locate(name, tree, err)
	}
	return m, nil
}

func (m *model) load(tree *ast.File) error {
	var root ast.Node
	for _, document := range tree.Docs {
		if document.Body == nil {
			continue
		}
		if root != nil {
			return &yaml.SyntaxError{Token: document.Body.GetToken(), Message: "a second document; put several scripts under `scripts`"}
		}
		root = document.Body
	}
	var file struct {
		Scripts []Script `json:"scripts"`
		Steps   []Step   `json:"steps"`
	}
	if root != nil {
		// Aliases can make a small file expand without bound.
		if aliases := ast.Filter(ast.AliasType, root); len(aliases) > 0 {
			return &yaml.SyntaxError{Token: aliases[0].GetToken(), Message: "aliases are not supported; write the value out"}
		}
		if err := yaml.NodeToValue(root, &file, yaml.Strict()); err != nil {
			return locateBadDelay(root, err)
		}
	}
	if len(file.Scripts)+len(file.Steps) == 0 {
		return errors.New("the file has no steps; list them under `steps`")
	}
	for i, s := range file.Scripts {
		if strings.TrimSpace(s.When) == "" || len(s.Steps) == 0 {
			return &pathError{fmt.Sprintf("scripts[%d]", i), errors.New("a script needs a phrase under `when`, and `steps`")}
		}
		if err := m.add(s, fmt.Sprintf("scripts[%d].", i)); err != nil {
			return err
		}
	}
	if len(file.Steps) == 0 {
		return nil
	}
	return m.add(Script{Steps: file.Steps}, "")
}

// locateBadDelay adds a position to an invalid duration, the only error that the
// decoder reports without one.
func locateBadDelay(root ast.Node, err error) error {
	for _, node := range ast.Filter(ast.MappingValueType, root) {
		field := node.(*ast.MappingValueNode)
		key, value := field.Key.GetToken(), field.Value.GetToken()
		if _, bad := time.ParseDuration(value.Value); strings.HasSuffix(key.Value, "delay") && bad != nil && bad.Error() == err.Error() {
			return &yaml.SyntaxError{Token: value, Message: key.Value + " must be a time such as 200ms or 2s"}
		}
	}
	return err
}

// locate puts the file's name and, where it is known, the line before an error.
func locate(name string, tree *ast.File, err error) error {
	if e, ok := errors.AsType[yaml.Error](err); ok && e.GetToken() != nil {
		return fmt.Errorf("%s:%d: %s", name, e.GetToken().Position.Line, e.GetMessage())
	}
	if f, ok := errors.AsType[*pathError](err); ok {
		if path, err := yaml.PathString("$." + f.path); err == nil {
			if node, err := path.FilterFile(tree); err == nil {
				return fmt.Errorf("%s:%d: %w", name, node.GetToken().Position.Line, f.err)
			}
		}
	}
	return fmt.Errorf("%s: %w", name, err)
}
