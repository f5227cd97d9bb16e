package server

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/paddock/paddock/audit"
)

func TestDeletionsAreAudited(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, open opener) {
		r := newTestServer(t, open, withUsers)
		ann, bob := r.as("ann"), r.as("bob")
		ann.ok("POST /threads", obj{"thread_id": "empty"})
		bob.wait("pruned", promptRequest("plan"))
		bob.expect(http.StatusNotFound, "DELETE /threads/empty", nil)
		ann.expect(http.StatusNoContent, "DELETE /threads/empty", nil)
		bob.ok("POST /threads/prune", obj{"thread_ids": []string{"pruned"}})

		var deletions []string
		for record, err := range audit.Read(t.Context(), r.agent.Store(), audit.Query{}) {
			if err != nil || record.User == "" || record.Host == "" {
				t.Errorf("%+v, %v", record, err)
			}
			if record.Event == audit.Delete {
				deletions = append(deletions, record.Thread+" by "+record.User)
			}
		}
		r.equal("deletions", fmt.Sprint(deletions), "[empty by ann pruned by bob]")
		if report, err := audit.Verify(t.Context(), r.agent.Store(), ""); err != nil || !report.OK() || report.Unsealed > 0 {
			t.Errorf("%v, %v", report, err)
		}
	})
}
