// Package units parses durations and sizes in flags and configuration files.
package units

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// A Duration is written in Go's syntax, such as 90s or 1h30m, or in whole days, such as 30d.
type Duration time.Duration

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Duration) UnmarshalText(text []byte) error {
	typed := strings.ToLower(strings.ReplaceAll(string(text), " ", ""))
	parsed, err := time.ParseDuration(typed)
	if number, ok := strings.CutSuffix(typed, "d"); ok {
		var days uint64
		days, err = strconv.ParseUint(number, 10, 16) // 16 bits is 179 years, which fits in a Duration
		parsed = time.Duration(days) * 24 * time.Hour
	}
	if err != nil || parsed < 0 {
		return fmt.Errorf("%q is not a duration: write a number and a unit, such as 90s, 5m, 12h or 30d", text)
	}
	*d = Duration(parsed)
	return nil
}

// A Size is a number of bytes, written bare or with a unit, such as 500kB or 2GiB.
type Size int64

// UnmarshalText implements [encoding.TextUnmarshaler].
func (s *Size) UnmarshalText(text []byte) error {
	size, err := humanize.ParseBytes(string(text))
	// A comma is rejected because it could be either a decimal mark or a thousands separator.
	if err != nil || size > math.MaxInt64 || strings.Contains(string(text), ",") {
		return fmt.Errorf("%q is not a size: write a number and a unit, such as 500kB, 16MiB or 1.5GiB", text)
	}
	*s = Size(size)
	return nil
}
