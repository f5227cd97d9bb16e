// Bench gives Paddock and comparable programs the same work in one run, and
// prints a Markdown table. It needs Linux. See docs/explanation/performance.md.
//
//	go run -C bench . [-rows step,grep] [-write]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A measurement produces some rows of the table.
type measurement struct {
	name string
	run  func(*bench) ([]row, error)
}

var measurements = []measurement{
	{"step", stepInMemory},
	{"sqlite", stepOnSQLite},
	{"long", longThread},
	{"turn", oneMoreTurn},
	{"cli", throughAdapter},
	{"start", start},
	{"idle", idleServer},
	{"threads", manyThreads},
	{"grep", grep},
	{"sandbox", sandboxedTrue},
	{"write", writeFiles},
	{"status", gitStatus},
	{"remove", removeFiles},
	{"postgres", postgresStatements},
	{"verdict", verdict},
	{"tokens", promptTokens},
}

const document = "../docs/explanation/performance.md"

func main() {
	log.SetFlags(0)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		log.Fatal("bench: ", err)
	}
}

func run(ctx context.Context) error {
	var all []string
	for _, m := range measurements {
		all = append(all, m.name)
	}
	rows := flag.String("rows", strings.Join(all, ","), "the measurements to take")
	cache := flag.String("cache", "", "the `folder` for peers and builds (default: paddock-bench in the user's cache)")
	write := flag.Bool("write", false, "put the table in "+document)
	flag.Parse()

	picked := strings.Split(*rows, ",")
	for _, name := range append(flag.Args(), picked...) {
		if flag.NArg() > 0 || !slices.Contains(all, name) {
			return fmt.Errorf("unknown measurement or argument %q: -rows takes some of %s", name, strings.Join(all, ","))
		}
	}
	if *write && !slices.Equal(picked, all) {
		return errors.New("-write needs every measurement: leave out -rows")
	}
	b, err := newBench(ctx, *cache)
	if err != nil {
		return err
	}
	defer os.RemoveAll(b.scratch)

	var table []row
	var failed error
	for _, m := range measurements {
		if !slices.Contains(picked, m.name) || ctx.Err() != nil {
			continue
		}
		began := time.Now()
		rows, err := m.run(b)
		if err != nil {
			failed = errors.Join(failed, fmt.Errorf("%s: %w", m.name, err))
			continue
		}
		log.Printf("measured %s in %.0f s", m.name, time.Since(began).Seconds())
		table = append(table, rows...)
	}
	text := render(table) + "\n" + b.describe() + "\n"
	fmt.Print(text)
	if failed = errors.Join(failed, ctx.Err()); failed != nil || !*write {
		return failed
	}
	return publish(filepath.FromSlash(document), text)
}
