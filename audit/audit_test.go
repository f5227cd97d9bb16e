package audit_test

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/handle"
	"github.com/paddock/paddock/internal/storage/sqlstore"
	st "github.com/paddock/paddock/internal/storage/storagetest"
	"github.com/paddock/paddock/internal/thread/auditline"
	"github.com/paddock/paddock/store"
	"github.com/paddock/paddock/store/sqlite"
)

// begin commits records and leaves the run open.
func begin(t *testing.T, s *store.Store, thread string, records ...audit.Record) *st.Writer {
	w := st.Begin(t, handle.DB(s), thread)
	batch, link := new(storage.Batch), w.Lease.AuditHead
	for _, record := range records {
		record.Thread = thread
		body, err := auditline.Encode(record)
		st.OK(t, err)
		link = link.Next(body)
		batch.Audit = append(batch.Audit, link)
	}
	st.OK(t, w.Commit(t, batch))
	return w
}

func at(second int64, event audit.Event, call, tool, decision string) audit.Record {
	return audit.Record{Time: time.Unix(second, 0), Event: event, CallID: call, Tool: tool, Decision: decision, Args: []byte(`{"command":"a < b && \u2028é"}`)}
}

// sample returns a store in which thread a has four records, sealed at 2 and 4,
// and thread b has one.
func sample(t *testing.T, tool string) *store.Store {
	s, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "paddock.db"))
	st.OK(t, err)
	t.Cleanup(func() { st.OK(t, s.Close()) })
	begin(t, s, "a", at(1, audit.Call, "1", tool, "allow"), at(2, audit.Call, "2", tool, "deny")).End(t)
	begin(t, s, "b", at(3, audit.Call, "1", tool, "allow")).End(t)
	begin(t, s, "a", at(4, audit.Call, "3", tool, "allow"), at(5, audit.Call, "4", tool, "allow")).End(t)
	return s
}

func tamper(t *testing.T, s *store.Store, statements string, args ...any) {
	_, err := sqlstore.From(handle.DB(s)).SQL().Exec(statements, args...)
	st.OK(t, err)
}

func export(t *testing.T, s *store.Store) string {
	var out bytes.Buffer
	st.OK(t, audit.Export(t.Context(), s, &out))
	return out.String()
}

func must(t *testing.T) func(audit.Report, error) audit.Report {
	return func(report audit.Report, err error) audit.Report {
		t.Helper()
		st.OK(t, err)
		return report
	}
}

func TestRead(t *testing.T) {
	s := store.Memory()
	begin(t, s, "a",
		at(2, audit.Intent, "1", "execute", "allow"),
		at(5, audit.Call, "1", "execute", "allow"),
		at(4, audit.Call, "2", "ls", "deny"), // the clock went back
		at(8, audit.Intent, "1", "execute", "allow")).End(t)
	begin(t, s, "b", at(1, audit.Call, "1", "ls", "allow"), at(6, audit.Pause, "2", "delete", "interrupt"))
	begin(t, s, "c", at(7, audit.Call, "1", "ls", "allow")).End(t)
	st.OK(t, handle.DB(s).DeleteThread(t.Context(), "c"))

	for query, want := range map[audit.Query]string{
		{}:                             "b1 a2 a3 b2 c1 a4 c2",
		{Intents: true}:                "b1 a1 a2 a3 b2 c1 a4 c2",
		{Thread: "a"}:                  "a2 a3 a4",
		{Thread: "a", After: 2}:        "a3 a4",
		{Thread: "missing"}:            "",
		{Tool: "ls"}:                   "b1 a3 c1",
		{Tool: "ls", Decision: "deny"}: "a3",
	} {
		var got []string
		for _, record := range st.Collect(t, audit.Read(t.Context(), s, query)) {
			got = append(got, fmt.Sprint(record.Thread, record.Seq))
		}
		if got := strings.Join(got, " "); got != want {
			t.Errorf("%+v gave %q, want %q", query, got, want)
		}
	}
	for record := range audit.Read(t.Context(), s, audit.Query{}) {
		if len(record.Hash) != 64 {
			t.Errorf("the hash is %q", record.Hash)
		}
		break
	}
}

func TestReadContinuesPastDamagedRecord(t *testing.T) {
	s := sample(t, "ls")
	tamper(t, s, `UPDATE links SET body = 'junk' WHERE thread_id = 'a' AND seq = 2`)
	records, failures := 0, 0
	for _, err := range audit.Read(t.Context(), s, audit.Query{}) {
		if records++; err != nil {
			st.Says(t, err, `record 2 of thread "a"`)
			failures++
		}
	}
	if records != 5 || failures != 1 {
		t.Errorf("%d records with %d failures, want 5 with 1", records, failures)
	}
}

func TestIntact(t *testing.T) {
	s := sample(t, "ls")
	earlier := export(t, s)
	begin(t, s, "odd\x00\xff\u2028", at(6, audit.Call, "1", "ls", "allow")).End(t)
	begin(t, s, "a", at(7, audit.Call, "5", "ls", "allow"))
	st.OK(t, handle.DB(s).DeleteThread(t.Context(), "b"))

	saved := "\ufeff" + strings.ReplaceAll(export(t, s), "\n", "\r\n\r\n")
	for _, report := range []audit.Report{
		must(t)(audit.Verify(t.Context(), s, "")),
		must(t)(audit.VerifyExport(strings.NewReader(saved))),
		must(t)(audit.VerifyAgainst(t.Context(), s, strings.NewReader(earlier))),
	} {
		if got, want := report.String(), "intact: 8 records in 3 threads, 5 seals, 1 not sealed yet"; got != want || !report.OK() {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if report := must(t)(audit.Verify(t.Context(), s, "b")); !report.OK() || report.Records != 2 {
		t.Errorf("a deleted thread is %v", report)
	}
	_, err := audit.Verify(t.Context(), s, "mistyped")
	st.Is(t, err, storage.ErrNotFound)
}

func TestTampering(t *testing.T) {
	const a = ` WHERE thread_id = 'a' AND seq `
	for _, test := range []struct{ name, change, want string }{
		{"edited", `UPDATE links SET body = replace(body, 'deny', 'allow')`, `thread "a", record 2: edited`},
		{"padded", `UPDATE links SET body = ' ' || body` + a + `= 4`, `thread "a", record 4: edited`},
		{"not JSON", `UPDATE links SET body = x'ff0a'` + a + `= 3`, `thread "a", record 3: edited`},
		{"emptied", `UPDATE links SET body = NULL` + a + `= 3`, `thread "a", record 3: edited`},
		{"first removed", `DELETE FROM links` + a + `= 1`, `thread "a", record 1: removed`},
		{"one removed", `DELETE FROM links` + a + `= 3`, `thread "a", record 3: removed`},
		{"gap closed", `DELETE FROM links` + a + `= 3; UPDATE links SET seq = 3` + a + `= 4`, `thread "a", record 3: edited or moved`},
		{"swapped", `UPDATE links SET seq = -seq` + a + `IN (2, 3); UPDATE links SET seq = 5 + seq` + a + `< 0`, `thread "a", record 2: edited or moved`},
		{"truncated", `DELETE FROM links` + a + `> 2`, `thread "a", record 3: the chain was truncated`},
		{"chain removed", `DELETE FROM links WHERE thread_id = 'b'`, `thread "b", record 1: the whole chain was removed`},
		{"chain renamed", `UPDATE links SET thread_id = 'c' WHERE thread_id = 'b'`, `thread "b", record 1: the whole chain was removed`},
		{"chain and seal removed", `DELETE FROM links WHERE thread_id = 'b'; DELETE FROM seals WHERE seq = 2`, `seal 2: removed`},
		{"seal edited", `UPDATE seals SET body = replace(body, '"seq":4', '"seq":3')`, `seal 3: edited`},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := sample(t, "ls")
			tamper(t, s, test.change)
			report := must(t)(audit.Verify(t.Context(), s, ""))
			if report.OK() || !strings.HasPrefix(report.Problems[0].String(), test.want) {
				t.Errorf("got %v, want first %q", report, test.want)
			}
			if exported := must(t)(audit.VerifyExport(strings.NewReader(export(t, s)))); exported.String() != report.String() {
				t.Errorf("the export is %v, but the store %v", exported, report)
			}
		})
	}
}

func TestRecomputedChainContradictsItsSeal(t *testing.T) {
	s := sample(t, "ls")
	forged := storage.Link{}.Next([]byte(`{}`))
	tamper(t, s, `UPDATE links SET body = ?, hash = ? WHERE thread_id = 'b'`, forged.Body, forged.Hash)
	if report := must(t)(audit.Verify(t.Context(), s, "b")); !strings.Contains(report.String(), "record 1: the chain was rewritten") {
		t.Errorf("got %v", report)
	}
}

func TestOnlyAnExportDetectsAConsistentForgery(t *testing.T) {
	cut := sample(t, "ls")
	earlier := export(t, cut)
	tamper(t, cut, `DELETE FROM links WHERE seq > 2; DELETE FROM seals WHERE seq = 3`)
	for want, s := range map[string]*store.Store{
		`thread "a", record 3: the chain was truncated`: cut,
		`thread "a", record 4: the chain was rewritten`: sample(t, "harmless"),
		`seal 1: the whole chain was removed`:           store.Memory(),
	} {
		if report := must(t)(audit.Verify(t.Context(), s, "")); !report.OK() {
			t.Errorf("the forgery should verify on its own: %v", report)
		}
		if report := must(t)(audit.VerifyAgainst(t.Context(), s, strings.NewReader(earlier))); !strings.Contains(report.String(), want) {
			t.Errorf("got %v, want %q", report, want)
		}
	}
}

func TestBadExports(t *testing.T) {
	s := sample(t, "ls")
	begin(t, s, "z", at(6, audit.Call, "1", "ls", "allow"))
	whole := export(t, s)
	lines := strings.SplitAfter(whole, "\n")
	last := len(lines) - 2
	for want, text := range map[string]string{
		"not an export":          "hello\n",
		"last line is missing":   strings.Join(lines[:last], ""),
		"line 3 of the export":   lines[0] + lines[1] + lines[2][:40],
		"was written with 9":     strings.Join(lines[:last-1], "") + lines[last],
		"follows the end":        whole + whole,
		"format version 2":       strings.Replace(whole, `"version":1`, `"version":2`, 1),
		"itself does not verify": strings.Replace(whole, `"deny"`, `"allow"`, 1),
		`"seal" does not belong`: strings.Join(lines[:last], "") + lines[1] + lines[last],
	} {
		_, err := audit.VerifyAgainst(t.Context(), s, strings.NewReader(text))
		st.Says(t, err, want)
	}
}

func TestReportStaysShort(t *testing.T) {
	s := sample(t, "ls")
	begin(t, s, "long", make([]audit.Record, 150)...).End(t)
	tamper(t, s, `UPDATE links SET body = '{}' WHERE thread_id = 'long'`)
	if report := must(t)(audit.Verify(t.Context(), s, "")); len(report.Problems) != 100 || !strings.HasSuffix(report.String(), "and 50 more") {
		t.Errorf("got %v", report)
	}
}
