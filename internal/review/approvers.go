package review

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock"
)

// Approvers says who must approve an interrupt, who has, and by when. It returns
// nothing unless a rule names approvers.
func Approvers(in *paddock.Interrupt) (lines []string) {
	if len(in.Quorums) == 0 {
		return nil
	}
	for _, q := range in.Quorums {
		lines = append(lines, fmt.Sprintf("Approvals: %d of %d, from %s", len(q.Approved), q.Count, Names(q)))
		if len(in.Quorums) > 1 || q.Rule != in.Actions[0].Verdict.Rule {
			lines = append(lines, "  Under "+quote(q.Rule))
		}
		if len(q.Approved) > 0 {
			lines = append(lines, "  Approved by "+quote(strings.Join(q.Approved, ", ")))
		}
	}
	lines = append(lines, "Requested by "+quote(strings.Join(in.Requesters, ", "))+", who cannot approve")
	switch when := in.Expires.Format(time.RFC3339); {
	case in.Expired():
		lines = append(lines, "Expired: "+when)
	case !in.Expires.IsZero():
		lines = append(lines, "Expires: "+when)
	}
	return lines
}

// Names lists the users and groups that may approve.
func Names(q paddock.Quorum) string {
	names := slices.Clone(q.Users)
	for _, group := range q.Groups {
		names = append(names, "the group "+group)
	}
	return quote(strings.Join(names, ", "))
}
