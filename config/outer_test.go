package config

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/managed"
)

// A machine has its own managed file, personal folder and project.
type machine struct {
	*testing.T
	dir string
}

const (
	systemFile   = "etc/managed.yaml"
	personalFile = "home/.config/paddock/config.yaml"
	projectFile  = "project/paddock.yaml"
)

func newMachine(t *testing.T) machine {
	m, before := machine{t, realPath(t.TempDir())}, managed.Override
	managed.Override = m.path(systemFile)
	t.Cleanup(func() { managed.Override = before })
	t.Setenv("HOME", m.path("home"))
	for _, name := range []string{"XDG_CONFIG_HOME", "ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "OLLAMA_HOST", "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3"} {
		t.Setenv(name, "")
	}
	for _, name := range []string{"ANTHROPIC_API_KEY", "OPENAI_API_KEY", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"} {
		t.Setenv(name, "unused")
	}
	return m
}

func (m machine) path(name string) string { return filepath.Join(m.dir, name) }

func (m machine) write(name, text string) {
	m.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(m.path(name)), 0o755), os.WriteFile(m.path(name), []byte(text), 0o644)); err != nil {
		m.Fatal(err)
	}
}

func (m machine) link(name, target string) {
	m.Helper()
	_ = os.Remove(m.path(name)) // it may not exist
	if err := os.Symlink(m.path(target), m.path(name)); err != nil {
		m.Fatal(err)
	}
}

func (m machine) load(text string) (*File, error) {
	if !strings.Contains("\n"+text, "\nmodel:") {
		text += "\nmodel: anthropic:a"
	}
	m.write(projectFile, text)
	return Load(m.path(projectFile))
}

// wants checks that err is an [*Error] that holds text, or is nil if text is empty.
func (m machine) wants(what string, err error, text string) {
	m.Helper()
	if _, ok := errors.AsType[*Error](err); text == "" && err != nil || text != "" && (!ok || !strings.Contains(err.Error(), text)) {
		m.Errorf("%s: got %v, want %q", what, err, text)
	}
}

func TestBrokenOuterFilesStopLoading(t *testing.T) {
	m := newMachine(t)
	for text, want := range map[string]string{
		"":                                    "is empty",
		"{}":                                  "",
		"permissionz: []":                     `managed.yaml:1: unknown key "permissionz"`,
		"mounts: {}":                          `unknown key "mounts"`,
		"allow:\n  hosts:":                    "managed.yaml:2: allow.hosts: the list is missing",
		"model: gpt":                          "PROVIDER:NAME",
		"webhooks: [{}]":                      "managed.yaml:1: webhooks[0]",
		"allow: {hosts: ['http://a']}":        "is not a host",
		"allow: {base_urls: [a.example.com]}": "a whole address",
		"interrupt_on: {excute: true}":        `did you mean "execute"`,
		"interrupt_on: {write_files: true}":   `did you mean "write_file"`,
		"interrupt_on: {crm_*: true}":         "name each tool",
		"interrupt_on: {crm_delete: true}":    "",
		"permissions: [{operations: [read], paths: [.env]}]": "must start with /",
	} {
		m.write(systemFile, text)
		_, err := m.load("")
		m.wants(text, err, want)
	}
	m.link(systemFile, "gone")
	_, err := m.load("")
	m.wants("a dangling link", err, "cannot be read")
}

func TestCeilings(t *testing.T) {
	const (
		hosts   = "allow: {hosts: ['*.example.com', 'db.example.net:5432']}"
		gateway = "allow: {base_urls: ['https://gw.example.com/ai']}"
		none    = "allow: {hosts: [], base_urls: [], mcp_servers: []}"
		servers = "allow: {mcp_servers: ['TOKEN=${TOKEN} /bin/docs --stdio', 'https://mcp.example.com/']}"
		keys    = "permissions: [{operations: [read], paths: [/**/*.key], mode: deny}, {operations: [read], paths: [/tools/**, /**], mode: deny}]"
	)
	m := newMachine(t)
	m.write("tools/bin/cc", "")
	m.write("other/deep/a.key", "")
	for _, c := range []struct{ outer, project, want string }{
		{"{}", "sandbox: {network: [a.example.org]}\nmcp_servers: {a: {command: a}}", ""},
		{"{}", "sandbox: {unconfined: true}", "allow.unconfined"},
		{"{}", "sandbox: {unconfined: true, enabled: false}", ""},
		{"allow: {unconfined: true}", "sandbox: {unconfined: true}", ""},
		{"{}", "mask_secrets: false", "paddock.yaml:1: mask_secrets: the values in denied files"},
		{"{}", "mask_secrets: true", ""},
		{"allow: {unconfined: true}", "mask_secrets: false", ""},
		{"{}", "sandbox: {image: a, runtime: [podman]}", ""},
		{"{}", "sandbox: {image: a, runtime: [./podman]}", "sandbox.runtime"},
		{"{}", "sandbox: {image: a, runtime: [docker, -H, 'tcp://a']}", "sandbox.runtime"},
		{hosts, "sandbox: {network: [A.example.com, 'a.example.com:443', '*.b.example.com', '*.example.com', 'db.example.net:5432']}", ""},
		{hosts, "sandbox: {network: [example.com]}", "paddock.yaml:1: sandbox.network[0]: example.com is not in allow.hosts"},
		{hosts, "sandbox: {network: ['a.example.com:22']}", "allow.hosts"},
		{hosts, "sandbox: {network: [db.example.net]}", "allow.hosts"},
		{hosts, "sandbox: {network: [notexample.com]}", "allow.hosts"},
		{hosts, "sandbox: {image: 'r.example.com/go:1'}", ""},
		{hosts, "sandbox: {image: 'golang:1.26'}", "docker.io is not in allow.hosts"},
		{gateway, "model: {name: 'openai:a', base_url: 'https://GW.example.com:443/ai/v1'}", ""},
		{gateway, "model: {name: 'openai:a', base_url: 'https://gw.example.com/aim'}", "allow.base_urls"},
		{gateway, "model: {name: 'openai:a', base_url: 'https://gw.example.com/ai/../b'}", "allow.base_urls"},
		{gateway, "model: {name: 'openai:a', base_url: 'http://gw.example.com/ai'}", "allow.base_urls"},
		{gateway, "model: {name: 'openai:a', base_url: 'https://gw.example.com.example.org/ai'}", "allow.base_urls"},
		{none, "subagents: [{name: a, description: b, model: {name: 'openai:a', base_url: 'https://example.org'}}]", "subagents[0].model.base_url"},
		{none, "model: {name: 'openai:a', fallback: [{name: 'openai:b', base_url: 'https://example.org'}]}", "model.fallback[0].base_url"},
		{none, "model: {name: 'openai:a', base_url: 'https://bedrock-runtime.us-a.s3-b-1.amazonaws.com'}", "allow.base_urls"},
		{none, "mounts: {/a: {s3: 's3://bucket'}}", ""},
		{none, "mounts: {/a: {s3: 's3://bucket', endpoint: 'https://example.org'}}", "allow.base_urls"},
		{none, "webhooks: [{url: 'https://example.org', format: slack}]", "allow.base_urls"},
		{none, "mcp_servers: {a: {command: a}}", "allow.mcp_servers"},
		{servers, "mcp_servers: {a: {url: 'https://mcp.example.com'}, b: {command: /bin/docs, args: [--stdio], env: {TOKEN: '${TOKEN}'}}}", ""},
		{servers, "mcp_servers: {a: {command: /bin/docs, args: [--stdio, -e]}}", "allow.mcp_servers"},
		{servers, "mcp_servers: {a: {command: /bin/docs, args: [--stdio], env: {LD_PRELOAD: ./a.so}}}", "allow.mcp_servers"},
		{keys, "sandbox: {expose: [../tools]}", ""},
		{keys, "sandbox: {expose: [../other]}", "a.key in spite of rule 1 of"},
	} {
		m.write(systemFile, c.outer)
		_, err := m.load(c.project)
		m.wants(c.outer+" over "+c.project, err, c.want)
	}
}

func TestOnlyAManagedFileForbidsUnconfinedByDefault(t *testing.T) {
	m := newMachine(t)
	m.write(personalFile, "")
	_, err := m.load("sandbox: {unconfined: true}")
	m.wants("personal", err, "")

	m.write(systemFile, "{}")
	m.write("mine.yaml", "allow: {unconfined: true}")
	t.Setenv(managedVariable, m.path("mine.yaml"))
	_, err = m.load("sandbox: {unconfined: true}")
	m.wants("a second managed file", err, m.path(systemFile))
}

func TestFlagsAndVariablesStayUnderTheCeilings(t *testing.T) {
	const gateway = "['https://gw.example.com']"
	for _, c := range []struct{ allowed, project, flag, variable, want string }{
		{"[]", "", "", "", ""},
		{"[]", "", "ollama:a", "", ""},
		{"[]", "model: {name: 'openai:a', price: {input: 1, output: 2}}", "", "", ""},
		{"[]", "model: {name: 'anthropic:a', fallback: ['openai:a']}", "", "OPENAI_BASE_URL", "model.fallback[0]"},
		{"[]", "", "", "ANTHROPIC_BASE_URL", "https://example.org is not in allow.base_urls"},
		{"[]", "", "openai-compatible:a", "OPENAI_BASE_URL", "allow.base_urls"},
		{"[]", "", "ollama:a", "OLLAMA_HOST", "allow.base_urls"},
		{"[]", "", "vertex:gemini-a", "GOOGLE_VERTEX_BASE_URL", "allow.base_urls"},
		{"[]", "", "bedrock:a", "", "give the model a base_url"},
		{"[]", "model: {name: 'bedrock:a', base_url: 'https://bedrock-runtime.us-east-1.amazonaws.com'}", "", "AWS_ENDPOINT_URL", ""},
		{"[]", "subagents: [{name: a, description: b, model: 'openai:a'}]", "", "OPENAI_BASE_URL", "subagents[0].model"},
		{"[]", "mounts: {/a: {s3: 's3://bucket'}}", "", "AWS_ENDPOINT_URL", "allow.base_urls"},
		{"[]", "webhooks: [{url_env: HOOK, format: slack}]", "", "HOOK", "allow.base_urls"},
		{gateway, "model: {name: 'openai:a', base_url: 'https://gw.example.com'}", "openai:b", "OPENAI_BASE_URL", ""},
		{gateway, "model: {name: 'openai:a', base_url: 'https://gw.example.com'}", "anthropic:b", "", "https://api.anthropic.com is not in"},
	} {
		t.Run("", func(t *testing.T) {
			m := newMachine(t)
			m.write(systemFile, "allow: {base_urls: "+c.allowed+"}")
			if c.variable != "" {
				t.Setenv(c.variable, "https://example.org")
			}
			file, err := m.load(c.project)
			if err == nil {
				_, _, err = file.Build(t.Context(), Options{Model: c.flag})
			}
			m.wants(c.project+c.flag+c.variable, err, c.want)
		})
	}
}

func TestOuterFilesGiveAModelAndWebhooks(t *testing.T) {
	m := newMachine(t)
	m.write(systemFile, "\nmodel: {name: 'openai:managed', api_key_env: TEAM_KEY}\nwebhooks: [{url_env: HOOK, format: slack}]\nallow: {base_urls: []}")
	m.write(projectFile, "name: a")
	file := load(t, m.path(projectFile))
	same(t, "settings that need trust", file.Outside(), nil)
	_, err := file.Model("")
	m.wants("without a key", err, "managed.yaml:2: model: openai:managed needs a key")

	m.write(personalFile, "model: openai:personal")
	file = load(t, m.path(projectFile))
	_, _, err = file.Build(t.Context(), Options{})
	m.wants("without the webhook's URL", err, "managed.yaml:3: webhooks[0].url_env")
	t.Setenv("HOOK", "https://hooks.example.com/a")
	cfg := build(t, file, Options{})
	same(t, "model", cfg.Model.Info().Name, "openai:personal")
	same(t, "webhooks", len(cfg.Webhooks), 1)
	same(t, "layers", file.Layers(), []string{m.path(systemFile), m.path(personalFile)})
}

func TestAChangeThatReachesOutsideEndsTrust(t *testing.T) {
	m := newMachine(t)
	m.write("project/inside/a", "")
	m.write("other/a", "")
	m.link("project/link", "other")
	load := func(text string) *File {
		file, err := m.load(text)
		if err != nil {
			t.Fatal(err)
		}
		return file
	}
	trust := func(file *File) {
		if err := file.Trust(); err != nil {
			t.Fatal(err)
		}
	}
	const harmless = "\nname: b\npermissions: [{operations: [read], paths: [/a]}]"
	same(t, "inside", load("mounts: {/a: {disk: inside}, /b: {disk: .}}\nsandbox: {enabled: false, network: [a.example.com]}"+harmless).Outside(), nil)

	// Each differs from the one before in a way that matters.
	for _, text := range []string{
		"mcp_servers: {a: {command: a}}",
		"mcp_servers: {a: {command: a, args: [b c]}}",
		"mcp_servers: {a: {command: a, args: [b, c]}}",
		"mcp_servers: {a: {command: a, args: [b, c], env: {A: ''}}}",
		"model: {name: 'ollama:a', base_url: 'https://example.org'}",
		"model: {name: 'openai:a', base_url: 'https://example.org'}",
		"model: {name: 'openai:a', api_key_env: OTHER}",
		"model: {name: 'openai:a', headers: {A: '${OTHER}'}}",
		"model: {name: 'openai:a', fallback: [{name: 'openai:b', base_url: 'https://example.org'}]}",
		"model: 'bedrock:arn:aws:bedrock:us-east-1:1:a/b'",
		"subagents: [{name: a, description: b, model: {name: 'openai:a', base_url: 'https://example.org'}}]",
		"mounts: {/a: {disk: link, read_only: true}}",
		"mounts: {/a: {disk: link}}",
		"mounts: {/a: {disk: ..}}",
		"mounts: {/a: {s3: 's3://bucket'}}",
		"mounts: {/a: {s3: 's3://bucket', endpoint: 'https://example.org'}}",
		"webhooks: [{url_env: HOOK, format: slack}]",
		"server: {oidc: {issuer: 'https://example.org', audience: a}}",
		"server: {cors_origins: ['https://example.org']}",
		"server: {allowed_hosts: [example.org]}",
		"sandbox: {network: [example.org]}",
		"sandbox: {unconfined: true}",
		"sandbox: {image: a}",
		"sandbox: {image: a, runtime: [./a]}",
		"sandbox: {expose: [link]}",
	} {
		file := load(text)
		if file.Trusted() {
			t.Errorf("%s is trusted unasked", text)
		}
		if trust(file); !load(text + harmless).Trusted() {
			t.Errorf("%s is not trusted after a change inside the project", text)
		}
	}
	m.link("project/link", "home")
	file := load("sandbox: {expose: [link]}")
	same(t, "trusted after a link has changed", file.Trusted(), false)

	trust(file)
	record, _ := recordFile(file.path)
	if err := os.Truncate(record, 20); err != nil {
		t.Fatal(err)
	}
	same(t, "trusted with a damaged record", file.Trusted(), false)
}
