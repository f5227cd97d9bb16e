package builtin_test

import (
	"encoding/json"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/policy"
)

// BenchmarkGrepAgainstRipgrep searches Go's own source, alternating with ripgrep.
// It reports the ratio of their median times.
func BenchmarkGrepAgainstRipgrep(b *testing.B) {
	rg := testenv.Program(b, "rg")
	goroot, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		b.Fatal(err)
	}
	src := filepath.Join(strings.TrimSpace(string(goroot)), "src")
	cfg := at("/ws", backend.Disk(src))
	cfg.Rules = []policy.Rule{rule(policy.Deny, both, "/**/.env", "/**/*.pem", "/ws/crypto/tls/**")}
	for _, c := range []struct {
		name, pattern string
		regex         bool
	}{
		{"literal", "ErrDeadlineExceeded", false},
		{"words", "connection reset", false},
		{"regex", `func \w+Deadline\(`, true},
		{"folded", `(?i)deadlineexceeded`, true},
		{"either", `ErrDeadline|ErrNoProgress`, true},
	} {
		b.Run(c.name, func(b *testing.B) {
			f := open(b, cfg)
			flags := []string{"-n", "--hidden", "--no-config", "-g", "!.env", "-g", "!*.pem", "-g", "!/crypto/tls", "-e", c.pattern, "."}
			if !c.regex {
				flags = append(flags, "-F")
			}
			var ours, theirs []time.Duration
			for b.Loop() {
				start := time.Now()
				found := f.call("grep", object{"path": "/ws", "pattern": c.pattern, "regex": c.regex, "output_mode": "content"})
				ours = append(ours, time.Since(start))

				command := exec.Command(rg, flags...)
				command.Dir, start = src, time.Now()
				want, err := command.Output()
				theirs = append(theirs, time.Since(start))
				if got, want := strings.Count(found, "\n  "), strings.Count(string(want), "\n"); err != nil || got != want {
					b.Fatalf("found %d lines, and ripgrep %d (%v)", got, want, err)
				}
			}
			median := func(times []time.Duration) float64 {
				return slices.Sorted(slices.Values(times))[len(times)/2].Seconds() * 1000
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(ours), "ms")
			b.ReportMetric(median(theirs), "rg-ms")
			b.ReportMetric(median(ours)/median(theirs), "x-rg")
		})
	}
}

// BenchmarkSmallFile compares each tool, on a 1 KB file, with the gate's work alone.
func BenchmarkSmallFile(b *testing.B) {
	f := open(b, gate.Config{})
	content := strings.Repeat("a line of ordinary text, about so long.\n", 25)
	f.put(files{"/a": content})
	run := func(name string, step func(*gate.View) error) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := step(f.agent.View(gate.RecordInterrupts)); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	for name, args := range map[string]object{"read_file": {"file_path": "/a"}, "write_file": {"file_path": "/a", "content": content}} {
		raw, _ := json.Marshal(args)
		tool := fileTool(name)
		run(name, func(view *gate.View) error { _, err := tool.Call(gate.WithView(b.Context(), view), raw); return err })
	}
	run("gate_write", func(view *gate.View) error { return view.Write(b.Context(), "/a", strings.NewReader(content)) })
	run("gate_read", func(view *gate.View) error {
		file, err := view.Open(b.Context(), "/a")
		if err != nil {
			return err
		}
		defer file.Close()
		_, err = io.Copy(io.Discard, file)
		return err
	})
}
