package landlock

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/executor/mirror/mirrortest"
	"github.com/paddock/paddock/internal/executor/plan"
	"github.com/paddock/paddock/internal/testenv"
)

const gitScript = `export GIT_CONFIG_NOSYSTEM=1
git init -q repo && cd repo && echo 1 > a && chmod +x a && git add a && git -c user.name=n -c user.email=e@example.com commit -qm first &&
git gc -q && git clone -q . ../clone && cp -p a b && tar cf ../t.tar b && tar xf ../t.tar && git -C ../clone log --format=%s`

const nodeScript = `const http = require("http"), { spawn } = require("child_process");
require("os").networkInterfaces();
const server = http.createServer((_, response) => response.end("served")).listen(0, async () => {
	for (const host of ["localhost", "127.0.0.1"]) console.log(await (await fetch("http://" + host + ":" + server.address().port)).text());
	spawn("sleep", ["600"]).on("exit", (_, signal) => { console.log(signal); process.exit(); }).kill();
});`

const pythonScript = `import asyncio, http.server, shutil, subprocess, threading, urllib.request
server = http.server.HTTPServer(("", 0), http.server.SimpleHTTPRequestHandler)
server.RequestHandlerClass.log_message = lambda *_: None
threading.Thread(target=server.serve_forever, daemon=True).start()
shutil.copy2("script", "copy")
print(urllib.request.urlopen(f"http://localhost:{server.server_port}/copy").read(6).decode())
child = subprocess.Popen(["sleep", "600"])
child.terminate()
print(child.wait(), asyncio.run(asyncio.sleep(0, "awake")))`

const goTest = `package m

import (
	"net"
	"testing"
)

func TestServer(t *testing.T) {
	listener, err := net.Listen("tcp", ":0")
	if err == nil {
		_, err = net.Dial("tcp", listener.Addr().String())
	}
	if err != nil {
		t.Fatal(err)
	}
}
`

func TestRealPrograms(t *testing.T) {
	testenv.SkipIfShort(t, "it compiles and runs programs")
	h := plan.NewHost(nil)
	var path []string
	for _, name := range []string{"git", "node", "python3", "go"} {
		dir := filepath.Dir(testenv.Program(t, name))
		h.ShowPrograms(dir)
		path = append(path, dir)
	}
	env := []string{"PATH=" + strings.Join(path, ":") + ":/usr/bin:/bin", "CGO_ENABLED=0"}
	for name, value := range h.ShowToolchainData() {
		env = append(env, name+"="+value)
	}
	// With the host's build cache, the standard library need not be compiled again.
	output, err := exec.Command("go", "env", "GOCACHE", "GOROOT").Output()
	must(t, err)
	cache, root, _ := strings.Cut(strings.TrimSpace(string(output)), "\n")
	h.Show(root)
	oldest := newExecutor(t, h)
	oldest.abi = oldestABI

	for name, e := range map[string]executor.Executor{"this kernel": newExecutor(t, h), "the oldest Landlock under Docker's filter": filtered{oldest}} {
		t.Run(name, func(t *testing.T) {
			b := openWith(t, e, cache, roomy)
			b.env = slices.Concat(env, b.env[1:], []string{"GOCACHE=" + cache})
			b.want(b.script(gitScript), "first")
			b.write("script", nodeScript)
			b.want(b.script("node script"), "served\nserved\nSIGTERM")
			b.write("script", pythonScript)
			b.want(b.script("python3 script"), "import\n-15 awake")
			b.write("go.mod", "module m\n\ngo 1.22\n")
			b.write("m_test.go", goTest)
			must(t, os.Mkdir(b.dir+"/app", 0o755))
			b.write("app/main.go", "package main\n\nfunc main() { println(`built`) }\n")
			b.want(b.script(root+"/bin/go build -o built ./app && ./built && "+root+"/bin/go test -vet=off . | cut -c 1-2"), "built\nok")
		})
	}
}

// BenchmarkStart compares `true` in a session, with its sync and its collection, with bubblewrap alone.
func BenchmarkStart(b *testing.B) {
	bwrap := testenv.Program(b, "bwrap")
	e := newExecutor(b, plan.NewHost(nil))
	for _, name := range []string{"later command", "new sandbox"} {
		b.Run(name, func(b *testing.B) {
			s, err := executor.Open(e, executor.Config{Dir: tempDir(b), Workdir: "/", Limits: roomy})
			must(b, err)
			defer s.Close()
			w := executor.Workspace{Mounts: []executor.Mount{{Path: "/", Writable: true, Source: &mirrortest.Folder{Dir: b.TempDir(), Mount: "/"}}}}
			var ours, baseline []time.Duration
			for b.Loop() {
				if name == "new sandbox" {
					s.EndProcesses()
				}
				start := time.Now()
				_, err := s.Sync(b.Context(), w)
				must(b, err)
				wait, err := s.Start(b.Context(), executor.Command{Argv: []string{e.Describe().Shell, "-c", "true"}})
				must(b, err)
				_, err = wait()
				must(b, err)
				must(b, s.Changes(b.Context(), w, nil))
				between := time.Now()
				must(b, exec.Command(bwrap, strings.Fields("--unshare-all --ro-bind / / --proc /proc --dev /dev true")...).Run())
				ours, baseline = append(ours, between.Sub(start)), append(baseline, time.Since(between))
			}
			median := func(times []time.Duration) float64 {
				return slices.Sorted(slices.Values(times))[len(times)/2].Seconds() * 1000
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(ours), "ms")
			b.ReportMetric(median(baseline), "baseline-ms")
			b.ReportMetric(median(ours)/median(baseline), "ratio")
		})
	}
}
