package server

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/paddock/paddock"
)

func withTeamMemory(agent *paddock.Config, _ *Config) {
	agent.Memory = append(agent.Memory, "/team/AGENTS.md")
}

func (r *testServer) putMemory(namespace, content string) {
	r.t.Helper()
	r.expect(http.StatusNoContent, "PUT /store/items", obj{"namespace": []string{namespace}, "key": "/AGENTS.md", "value": obj{"content": content}})
}

// authors lists the first page of a memory file's versions.
func (r *testServer) authors(query string) (list string) {
	r.t.Helper()
	items, _ := r.ok("GET /paddock/memory?"+query, nil).at("items").value.([]any)
	for _, item := range items {
		list += fmt.Sprintf("%v:%s ", item.(obj)["version"], item.(obj)["user"])
	}
	return strings.TrimSpace(list)
}

func TestMemoryHistory(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, open opener) {
		r := newTestServer(t, open, withUsers, withTeamMemory)
		ann, bob, rae := r.as("ann"), r.as("bob"), r.as("rae")
		const team, mine = "path=/team/AGENTS.md", "path=/mine/AGENTS.md"

		ann.putMemory("team", "Be brief.\n")
		bob.ok("POST /threads", obj{"thread_id": "b"})
		bob.ok("POST /threads/b/state", obj{"values": obj{"files": obj{"/team/AGENTS.md": obj{"content": "Be wordy.\n"}}}})
		bob.expect(http.StatusNoContent, "DELETE /threads/b", nil)
		if _, err := r.server.db.Sweep(t.Context()); err != nil {
			t.Fatal(err)
		}
		r.equal("a restore", ann.ok("POST /paddock/memory/restore?version=1&"+team, nil).str("changed"), "true")
		r.equal("the history", bob.authors(team), "3:ann 2:bob 1:ann")
		r.contains("the diff", bob.ok("GET /paddock/memory?before=3&"+team, nil).str("items", 0, "diff"), "-Be brief.\n+Be wordy.")
		ann.expect(http.StatusNotFound, "POST /paddock/memory/restore?version=4&"+team, nil)

		// A user's own memory stays theirs, even while a reviewer can see their thread.
		ann.putMemory("mine", "private\n")
		ann.wait("t", promptRequest("report"))
		r.equal("her own", ann.authors(mine+"&thread=t"), "1:ann")
		r.equal("another user's", bob.authors(mine)+rae.authors(mine+"&thread=t"), "")
		bob.expect(http.StatusNotFound, "POST /paddock/memory/restore?version=1&"+mine, nil)
	})
}

func TestConcurrentWritersEachGetAVersion(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, open opener) {
		r := newTestServer(t, open, withUsers, withTeamMemory)
		const path, writers, each = "/team/AGENTS.md", 3, 8
		var wg sync.WaitGroup
		for writer := range writers {
			wg.Go(func() {
				user := fmt.Sprint("user", writer)
				for n := 0; n < each; {
					_, err := r.agent.Update(t.Context(), paddock.Update{Thread: user, User: user, Files: map[string][]byte{path: fmt.Append(nil, user, n)}})
					if _, conflict := errors.AsType[*paddock.ConflictError](err); err == nil {
						n++
					} else if !conflict {
						t.Error(err)
						return
					}
					for range r.agent.MemoryLog(t.Context(), path, user, 0) { // looks for outside edits
						break
					}
				}
			})
		}
		wg.Wait()
		want := int64(writers * each)
		for version, err := range r.agent.MemoryLog(t.Context(), path, "", 0) {
			if err != nil || version.Version != want || version.User == "" {
				t.Fatalf("got %+v and %v, want version %d with a user", version, err, want)
			}
			want--
		}
		r.equal("versions missing", fmt.Sprint(want), "0")
	})
}
