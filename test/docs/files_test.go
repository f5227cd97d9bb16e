package docs

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/config"
	"github.com/paddock/paddock/internal/provider/providertest"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/llm/script"
)

var (
	namesModel = regexp.MustCompile(`(?m)^model:`)
	outerFile  = regexp.MustCompile(`(?m)^(allow:|# .*managed\.yaml)`)
)

func TestYAMLLoads(t *testing.T) {
	// With these set, the S3 client does not look for credentials elsewhere.
	t.Setenv("AWS_ACCESS_KEY_ID", "unused")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "unused")
	for _, b := range blocks(t, "yaml") {
		t.Run(b.place, func(t *testing.T) {
			if strings.HasPrefix(b.text, "scripts:") {
				_, err := script.Parse(b.place, []byte(b.text))
				check(t, err)
				return
			}
			if outerFile.MatchString(b.text) {
				managed := filepath.Join(t.TempDir(), "managed.yaml")
				write(t, managed, b.text)
				t.Setenv("PADDOCK_MANAGED_CONFIG", managed)
				b.text = ""
			}
			if !namesModel.MatchString(b.text) {
				b.text += "model: anthropic:claude-sonnet-4-6\n"
			}
			dir := t.TempDir()
			check(t, os.Mkdir(filepath.Join(dir, "team-skills"), 0o755))
			name := filepath.Join(dir, "project", "paddock.yaml")
			write(t, name, b.text)

			file, err := config.Load(name)
			check(t, err)
			cfg, stop, err := file.Build(t.Context(), config.Options{Offline: true})
			check(t, err)
			_, err = paddock.New(cfg)
			check(t, err)
			check(t, stop())
		})
	}
}

func TestJSONParses(t *testing.T) {
	for _, b := range blocks(t, "json") {
		if !json.Valid([]byte(strings.ReplaceAll(b.text, "…", ""))) {
			t.Errorf("%s is not JSON", b.place)
		}
	}
}

func TestSkillLoads(t *testing.T) {
	dir := t.TempDir()
	write(t, filepath.Join(dir, "release-notes", "SKILL.md"), theBlock(t, "markdown", "name: release-notes").text)
	var prompt string
	agent, err := paddock.New(paddock.Config{
		Model: providertest.Func(func(req *llm.Request) *llm.Message {
			prompt = req.System
			return &llm.Message{Role: llm.Assistant, Parts: []llm.Part{llm.Text("Done.")}}
		}),
		Mounts: []backend.Mount{{Path: "/skills", Backend: backend.Disk(dir)}},
		Skills: []string{"/skills"},
	})
	check(t, err)
	run, err := agent.Start(t.Context(), paddock.Request{Prompt: "Hello"})
	check(t, err)
	_, err = run.Wait()
	check(t, err)
	if !strings.Contains(prompt, "/skills/release-notes/SKILL.md") {
		t.Errorf("the prompt lacks the skill: %s", prompt)
	}
}
