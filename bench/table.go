package main

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
)

// A row is a line of the table.
type row struct {
	work, unit string
	ours       float64
	peers      []figure
	ratio      string // empty if the row shows none
}

// A figure is one program's result.
type figure struct {
	who   string
	value float64
}

// timesLess sets the ratio to how many times lower Paddock's figure is than the lowest peer's.
func (r row) timesLess() row {
	best := r.lowest()
	r.ratio = fmt.Sprintf("%sx less than %s", round(best.value/r.ours), best.who)
	return r
}

// relativeToLowest sets the ratio to Paddock's figure divided by the lowest peer's.
func (r row) relativeToLowest() row {
	best := r.lowest()
	r.ratio = fmt.Sprintf("%.2fx %s", r.ours/best.value, best.who)
	return r
}

// timesMore sets the ratio to how many times higher Paddock's figure is than the first peer's.
func (r row) timesMore() row {
	r.ratio = fmt.Sprintf("%sx %s", round(r.ours/r.peers[0].value), r.peers[0].who)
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
	text.WriteString("| Work | Paddock | Compared with | Ratio |\n|---|---|---|---|\n")
	for _, r := range table {
		var peers []string
		for _, peer := range r.peers {
			peers = append(peers, peer.who+" "+round(peer.value))
		}
		fmt.Fprintf(&text, "| %s | %s %s | %s | %s |\n", r.work, round(r.ours), r.unit, strings.Join(peers, "; "), r.ratio)
	}
	return text.String()
}

// round formats a value to three significant digits, but never drops digits before the point.
func round(value float64) string {
	if value >= 100 || value == math.Trunc(value) {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return fmt.Sprintf("%#.3g", value)
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

const beginMark, endMark = "<!-- bench:begin -->\n", "<!-- bench:end -->"

// publish replaces the text between beginMark and endMark in the file at path.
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
