package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/thread"
)

func abandonAdvice(id string) string {
	return fmt.Sprintf("If that cannot be done, `paddock abandon %s` gives up the rest of the change, and keeps your files as they are", id)
}

// Abandon settles a thread's change sets, and gives up those that cannot be finished.
// It returns what the person has to be told.
func (a *Agent) Abandon(ctx context.Context, threadID, user string) (warnings []string, err error) {
	log, err := a.histories.Open(ctx, threadID)
	if err != nil {
		return nil, threadError(threadID, err)
	}
	s := &session{agent: a, log: log}
	defer func() { err = errors.Join(err, s.close(ctx)) }()
	if err := s.openFiles(ctx); err != nil {
		return nil, err
	}
	for _, intent := range readState(log, func(state *thread.State) []*thread.Entry { return slices.Clone(state.Intents) }) {
		err := s.settleIntent(ctx, intent)
		if _, other := errors.AsType[*otherAgentError](err); ctx.Err() == nil && (other || errors.Is(err, gate.ErrUnsettled) && !isDatabaseDown(err)) {
			err = s.abandon(ctx, intent, user, !other)
		}
		if err != nil {
			return nil, err
		}
	}
	if len(s.warnings) > 0 || log.Row().Unsettled {
		err = s.commit(ctx)
	}
	return s.takeWarnings(), err
}

// abandon closes an intent. It looks at the files only if they are on the agent's own mounts.
func (s *session) abandon(ctx context.Context, intent *thread.Entry, user string, own bool) error {
	j := s.recoveryJournal(intent)
	j.record.Detail = "abandoned: only these changes were in place"
	recovery, err := gate.Recovery{}, gate.ErrUnsettled
	if own {
		recovery, err = s.files.Abandon(ctx, *intent.Set, j)
	}
	text := fmt.Sprintf("A change of thread %q was cut off, and a person has given up the rest of it. ", s.log.Row().ID)
	var entries []*thread.Entry
	switch {
	case errors.Is(err, gate.ErrNotApplied):
		text += "None of it was found in place. "
		entries = append(entries, j.entry(thread.KindAbandon, nil))
	case errors.Is(err, gate.ErrUnsettled) && !isDatabaseDown(err):
		text += fmt.Sprintf("Check these by hand, and any files named .paddock-* beside them, which may hold your versions: %s.", listChanges(*intent.Set))
		entries = append(entries, j.entry(thread.KindAbandon, nil))
	case err != nil:
		return err
	default:
		text += fmt.Sprintf("It had been applied to these: %s. ", listChanges(j.applied))
	}
	record := manualRecord("abandon", user, intent.Set.ID, argsOf("paths", PreviewPaths(intent.Set)))
	s.log.Audit(&record)
	s.reportUnfinished(intent, j.record, strings.TrimSpace(text+recovery.String()), entries...)
	return nil
}
