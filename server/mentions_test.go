package server

import "testing"

func TestMentionsAreAttachedOnlyOnRequest(t *testing.T) {
	r := newTestServer(t, onSQLite(t))
	r.wait("t", promptRequest("report"))
	r.wait("t", promptRequest("See @/notes/a.md and @/.env"))
	r.equal("an API client's prompt", r.found("thread=t&text=mention", "record", "tool"), "")
	r.wait("t", promptRequest("See @/notes/a.md", "paddock_mentions", true))
	r.equal("a prompt that asks", r.found("thread=t&text=mention", "record", "args", "path"), "/notes/a.md")
}
