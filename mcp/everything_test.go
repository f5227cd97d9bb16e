package mcp_test

import (
	"bufio"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/mcp"
)

const everything = "testdata/node_modules/@modelcontextprotocol/server-everything/dist/index.js"

func node(t *testing.T) string {
	testenv.SkipIfShort(t, "starts Node")
	if _, err := os.Stat(everything); err != nil {
		testenv.Missing(t, "run `npm ci` in mcp/testdata to install the reference server")
	}
	return testenv.Program(t, "node")
}

// listen starts the reference server on a loopback port. Port "0" picks a free one.
func listen(t *testing.T, port string) (chosen string, stop func()) {
	cmd := exec.Command(node(t), "--require", "./testdata/loopback.cjs", everything, "streamableHttp")
	cmd.Env = []string{"PORT=" + port}
	out, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	stop = func() { _, _ = cmd.Process.Kill(), cmd.Wait() }
	t.Cleanup(stop)
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if chosen, ok := strings.CutPrefix(lines.Text(), "port "); ok {
			return chosen, stop
		}
	}
	t.Fatal("the reference server ended without listening")
	return "", nil
}

func exercise(t *testing.T, client *mcp.Client) {
	for _, c := range []struct{ tool, args, want string }{
		{"ref_echo", `{"message":"héllo <b>"}`, "Echo: héllo <b>"},
		{"ref_get-sum", `{"a":2,"b":40}`, "42"},
		{"ref_get-structured-content", `{"location":"Chicago"}`, `"temperature"`},
		{"ref_get-resource-links", `{"count":2}`, "[Resource demo://"},
		{"ref_get-resource-reference", `{"resourceType":"Text","resourceId":1}`, "Resource 1: This is a plaintext resource"},
	} {
		if got, err := call(t, client, c.tool, c.args); err != nil || !strings.Contains(got, c.want) {
			t.Errorf("%s = %q, %v; want it to hold %q", c.tool, got, err, c.want)
		}
	}
	parts, err := find(t, client, "ref_get-tiny-image").Call(t.Context(), nil)
	if err != nil || len(parts) != 3 || parts[1].Kind != llm.ImagePart || !strings.HasPrefix(string(parts[1].Data), "\x89PNG") {
		t.Errorf("the image came as %.20v, %v", parts, err)
	}
	_, err = call(t, client, "ref_get-sum", `{"a":"two"}`)
	wantError(t, err, "Invalid")
	for _, tool := range client.Tools() {
		if tool.Spec().ReadOnly {
			t.Errorf("%s is read-only because the server claims so", tool.Spec().Name)
		}
	}
}

func TestReferenceServerOverStdio(t *testing.T) {
	t.Setenv("ANTHROPIC_API_KEY", "not-for-servers")
	client := connect(t, "ref", mcp.Server{Command: node(t), Args: []string{everything, "stdio"}, Env: map[string]string{"GIVEN": "on purpose"}})
	exercise(t, client)
	if env, err := call(t, client, "ref_get-env", `{}`); !strings.Contains(env, "on purpose") || strings.Contains(env, "not-for-servers") {
		t.Errorf("the environment is %s, %v", env, err)
	}
}

func TestReferenceServerOverHTTP(t *testing.T) {
	t.Parallel()
	port, stop := listen(t, "0")
	client := connect(t, "ref", mcp.Server{URL: "http://127.0.0.1:" + port + "/mcp"})
	exercise(t, client)

	stop()
	_, err := call(t, client, "ref_echo", `{"message":"down"}`)
	wantError(t, err, "MCP server ref", "was not sent")
	_, stop = listen(t, port)
	for _, when := range []string{"after an outage", "after an unseen restart"} {
		if got, err := call(t, client, "ref_echo", `{"message":"back"}`); got != "Echo: back" {
			t.Fatalf("%s: %q, %v", when, got, err)
		}
		if when == "after an outage" {
			stop()
			listen(t, port)
		}
	}
}
