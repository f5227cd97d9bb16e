package audit

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/handle"
	"github.com/paddock/paddock/store"
)

// Verify checks the chain of seals and the chain of one thread, or of every
// thread if thread is empty. It is safe to call during runs. Problems in the log
// are listed in the report; an error means that Verify could not do the check.
func Verify(ctx context.Context, s *store.Store, thread string) (Report, error) {
	v := newVerifier(thread)
	if err := walk(ctx, handle.DB(s), thread, v.visit); err != nil {
		return Report{}, err
	}
	report := v.finish()
	if thread != "" && report.Records == 0 && report.OK() {
		// A mistyped id must not be reported as an intact log.
		if _, err := handle.DB(s).Thread(ctx, thread); err != nil {
			return Report{}, err
		}
	}
	return report, nil
}

// sealChain is used in place of a thread's id to mean the global chain. No
// thread has an empty id.
const sealChain = ""

// walk visits the seals and then each thread's chain. Reading in that order
// ensures that walk sees every record that a visited seal covers.
func walk(ctx context.Context, db storage.Audit, only string, visit func(thread string, link storage.Link) error) error {
	for link, err := range db.Seals(ctx, 0) {
		if err == nil {
			err = visit(sealChain, link)
		}
		if err != nil {
			return err
		}
	}
	for thread, err := range threads(ctx, db, only) {
		if err != nil {
			return err
		}
		for link, err := range db.Links(ctx, thread, 0) {
			if err == nil {
				err = visit(thread, link)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// A verifier checks links, which it must be given in the order of walk.
type verifier struct {
	only   string
	chains map[string]*chain
	report Report
}

type chain struct {
	head   storage.Link // the last link seen, without its body
	pins   []pin        // those not reached yet, by seq
	sealed int64
	// broken is set once a pin has failed, since every later pin would fail too.
	broken bool
}

// A pin is the hash that a chain must have at one link, according to a seal or an export.
type pin struct {
	seq          int64
	hash, source string
}

func newVerifier(only string) *verifier { return &verifier{only: only, chains: map[string]*chain{}} }

func (v *verifier) chain(thread string) *chain {
	c := v.chains[thread]
	if c == nil {
		c = new(chain)
		v.chains[thread] = c
	}
	return c
}

func (c *chain) pin(p pin) {
	at, _ := slices.BinarySearchFunc(c.pins, p, func(a, b pin) int { return cmp.Compare(a.seq, b.seq) })
	c.pins = slices.Insert(c.pins, at, p)
}

func (v *verifier) visit(thread string, link storage.Link) error {
	c := v.chain(thread)
	switch want := c.head.Seq + 1; {
	case link.Seq > want:
		v.report.add(thread, want, "removed; the chain continues at %d", link.Seq)
	case link.Seq < want:
		v.report.add(thread, link.Seq, "repeated or out of order; it follows %d", c.head.Seq)
	case link.Hash != c.head.Next(link.Body).Hash:
		v.report.add(thread, link.Seq, "edited or moved; its hash does not match")
	}
	for ; len(c.pins) > 0 && c.pins[0].seq <= link.Seq; c.pins = c.pins[1:] {
		if p := c.pins[0]; p.seq == link.Seq && p.hash != link.Hash && !c.broken {
			v.report.add(thread, link.Seq, "the chain was rewritten here or before; %s has another hash", p.source)
			c.broken = true
		}
	}

	if thread == sealChain {
		v.seal(link)
	} else {
		v.report.Records++
		if c.head.Seq == 0 {
			v.report.Threads++
		}
		if link.Seq > c.sealed {
			v.report.Unsealed++
		}
	}
	c.head = storage.Link{Seq: link.Seq, Hash: link.Hash}
	return nil
}

func (v *verifier) seal(link storage.Link) {
	v.report.Seals++
	v.report.Head = link.Hash
	var seal storage.Seal
	if err := json.Unmarshal(link.Body, &seal); err != nil || seal.Thread == sealChain {
		v.report.add(sealChain, link.Seq, "it is not a seal")
		return
	}
	if thread := string(seal.Thread); v.only == "" || v.only == thread {
		c := v.chain(thread)
		c.pin(pin{seal.Seq, seal.Hash, "its seal"})
		c.sealed = max(c.sealed, seal.Seq)
	}
}

// finish reports the chains that end before their last pin.
func (v *verifier) finish() Report {
	for _, thread := range slices.Sorted(maps.Keys(v.chains)) {
		c := v.chains[thread]
		if len(c.pins) == 0 {
			continue
		}
		what, last := "the chain was truncated here", c.pins[len(c.pins)-1]
		if c.head.Seq == 0 {
			what = "the whole chain was removed"
		}
		v.report.add(thread, c.head.Seq+1, "%s; %s shows that it reached %d", what, last.source, last.seq)
	}
	return v.report
}
