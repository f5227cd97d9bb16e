package main

import (
	"fmt"
	"regexp"
	"strconv"
)

// postgresStatements runs the benchmark of package test/cluster, which starts its own
// PostgreSQL and counts the statements in its log.
func postgresStatements(b *bench) (rows []row, err error) {
	output, err := b.runHelper("..", "go", "test", "./test/cluster", "-v", "-run", "NONE", "-bench", "^BenchmarkStatements$", "-benchtime", "1x")
	if err != nil {
		return nil, err
	}
	for _, count := range []struct{ metric, work, unit string }{
		{"statements/one-step-run", "A one-step run on a new thread, on PostgreSQL", "statements"},
		{"statements/state-step", "Each further step that writes a state file", "statements"},
		{"statements/store-step", "Each step that writes to a store mount", "statements"},
		{"idle-statements/s", "An idle instance, on PostgreSQL", "statements/s"},
	} {
		match := regexp.MustCompile(`([0-9.]+) ` + count.metric).FindStringSubmatch(output)
		if match == nil {
			return nil, fmt.Errorf("the benchmark reported no %s:\n%s", count.metric, output)
		}
		value, err := strconv.ParseFloat(match[1], 64)
		if err != nil {
			return nil, err
		}
		rows = append(rows, row{work: count.work, unit: count.unit, ours: value})
	}
	return rows, nil
}
