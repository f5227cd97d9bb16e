//go:build linux

package cluster

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os/user"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/test/internal/servetest"
)

// voters are the users of whom every one must approve a write to /shared/deploy.
var voters = []string{"ann", "bob", "cat"}

func keyOf(user string) string { return "test-key-" + user }

// withVoters returns the settings that add the voters, as a group, and their rule, which also names some users.
func withVoters(users ...string) object {
	var keys []object
	for _, user := range voters {
		keys = append(keys, object{"user": user, "key_sha256": fmt.Sprintf("%x", sha256.Sum256([]byte(keyOf(user)))), "groups": []string{"sre"}})
	}
	return object{"server": object{"keys": keys}, "permissions": []object{
		{"operations": []string{"write"}, "paths": []string{"/*/reports/**"}, "mode": "interrupt"},
		{
			"operations": []string{"write"}, "paths": []string{"/shared/deploy/**"}, "mode": "interrupt",
			"approvers": object{"users": users, "groups": []string{"sre"}, "count": len(voters)},
		},
	}}
}

// userKey is the context key of the user who sends a request, if that is not the operator.
type userKey struct{}

func asUser(ctx context.Context, user string) context.Context {
	return servetest.WithKey(context.WithValue(ctx, userKey{}, user), keyOf(user))
}

// vote has some of the voters approve, each twice at once. They forget that they
// have voted, so only the servers can keep them from counting again.
func (j *job) vote(ctx context.Context, f *fleet, interrupt string) {
	var voting sync.WaitGroup
	for _, user := range voters {
		for range 2 * min(j.rng.IntN(3), 1) {
			to := j.rng.IntN(len(f.instances))
			voting.Go(func() {
				var r servetest.Run
				if f.send(asUser(ctx, user), to, "POST /threads/"+j.name+"/runs", servetest.Resume(interrupt, "approve"), &r) == nil {
					j.mu.Lock()
					defer j.mu.Unlock()
					j.runs, j.votes = append(j.runs, r), append(j.votes, user)
				}
			})
		}
	}
	voting.Wait()
}

// verifyVotes checks that each voter counted exactly once, and that the write
// waited for the last. It returns the log without the votes and that write.
func (j *job) verifyVotes(t *testing.T, observer *instance, log []audit.Record) (rest []audit.Record) {
	var recorded []string
	for _, record := range log {
		switch {
		case !strings.Contains(string(record.Args), "/shared/deploy/"):
			rest = append(rest, record)
		case record.Event == audit.Review:
			recorded = append(recorded, record.User)
		case record.Event != audit.Pause && len(recorded) < len(voters):
			t.Errorf("%s: the write began after only the votes of %v", j.name, recorded)
		}
	}
	slices.Sort(recorded)
	if slices.Sort(j.votes); !slices.Equal(recorded, voters) || len(slices.Compact(slices.Clone(j.votes))) != len(j.votes) {
		t.Errorf("%s: the votes of %v were acknowledged, and those of %v recorded", j.name, j.votes, recorded)
	}
	var content string
	if err := observer.Try(t.Context(), "GET /paddock/download?path=/shared/deploy/"+j.name, nil, &content); content != j.name {
		t.Errorf("%s: the approved file is %q (%v)", j.name, content, err)
	}
	return rest
}

func TestTheCommandLineVotesAsItsAccount(t *testing.T) {
	t.Parallel()
	account, err := user.Current()
	check(t, err)
	d := newDeployment(t, "", withVoters(account.Username), map[string][]object{"deploy": {write("/shared/deploy/a", "new"), say("all done")}})
	in := d.start(1)[0]
	in.Join(in.Submit("t", servetest.Prompt("deploy")), "success")
	d.paddock(3, "resume", "t", "--approve")
	if said := d.paddock(2, "resume", "t", "--approve"); !strings.Contains(said, "already") {
		t.Errorf("a second vote gave %q", said)
	}
	interrupt := in.State("t").Interrupts[0].ID
	for _, user := range voters[:2] {
		check(t, in.Try(asUser(t.Context(), user), "POST /threads/t/runs/wait", servetest.Resume(interrupt, "approve"), nil))
	}
	if end := in.State("t"); !end.LastMessageHas("all done") {
		t.Errorf("after three votes the results are\n%s", end.Results())
	}
}
