package main

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
)

// A row is a line of the table. One without a target is for information.
type row struct {
	work, unit string
	ours       float64
	peers      []figure
	verdict    outcome
}

type figure struct {
	who   string
	value float64
}

// An outcome says how ours stands to a target.
type outcome struct {
	ratio, target string
	holds         bool
}

// timesLess wants ours to be a factor below the lowest of the peers.
func (r row) timesLess(factor float64) row {
	best := r.lowest()
	ratio := best.value / r.ours
	r.verdict = outcome{fmt.Sprintf("%sx less than %s", round(ratio), best.who), fmt.Sprintf("%gx less", factor), ratio >= factor}
	return r
}

// within wants ours to be at most a factor of the lowest of the peers.
func (r row) within(factor float64) row {
	best := r.lowest()
	ratio := r.ours / best.value
	r.verdict = outcome{fmt.Sprintf("%.2fx %s", ratio, best.who), fmt.Sprintf("at most %gx", factor), ratio <= factor}
	return r
}

// timesMore wants ours to be at least a factor of the first peer.
func (r row) timesMore(factor float64) row {
	ratio := r.ours / r.peers[0].value
	r.verdict = outcome{fmt.Sprintf("%sx %s", round(ratio), r.peers[0].who), fmt.Sprintf("at least %gx", factor), ratio >= factor}
	return r
}

// under wants ours to be below a limit.
func (r row) under(limit float64) row {
	r.verdict = outcome{target: fmt.Sprintf("under %g %s", limit, r.unit), holds: r.ours < limit}
	return r
}

func (r row) lowest() figure {
	best := r.peers[0]
	for _, peer := range r.peers {
		if peer.value < best.value {
			best = peer
		}
	}
	return best
}

func render(table []row) string {
	var text strings.Builder
	text.WriteString("| Work | Paddock | Beside | Ratio | Target | Holds |\n|---|---|---|---|---|---|\n")
	for _, r := range table {
		var peers []string
		for _, peer := range r.peers {
			peers = append(peers, peer.who+" "+round(peer.value))
		}
		holds := ""
		if r.verdict.holds {
			holds = "yes"
		} else if r.verdict.target != "" {
			holds = "**no**"
		}
		fmt.Fprintf(&text, "| %s | %s %s | %s | %s | %s | %s |\n",
			r.work, round(r.ours), r.unit, strings.Join(peers, "; "), r.verdict.ratio, r.verdict.target, holds)
	}
	return text.String()
}

// round keeps the whole part, and three digits in all.
func round(value float64) string {
	if value >= 100 || value == math.Trunc(value) {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return fmt.Sprintf("%#.3g", value)
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

const beginMark, endMark = "<!-- bench:begin -->\n", "<!-- bench:end -->"

// publish replaces what stands between a document's marks.
func publish(path, text string) error {
	old, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	before, rest, _ := strings.Cut(string(old), beginMark)
	_, after, found := strings.Cut(rest, endMark)
	if !found {
		return fmt.Errorf("%s needs the lines %q and %q", path, strings.TrimSpace(beginMark), endMark)
	}
	return os.WriteFile(path, []byte(before+beginMark+text+endMark+after), 0o644)
}
