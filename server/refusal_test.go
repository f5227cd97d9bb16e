package server

import (
	"testing"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/provider/providertest"
)

func TestARefusalIsAnError(t *testing.T) {
	t.Parallel()
	r := newTestServer(t, onSQLite(t), func(agent *paddock.Config, _ *Config) { agent.Model = providertest.Func(providertest.Refuse) })
	refused := r.stream("POST /threads/t/runs/stream", promptRequest("hello"))
	r.contains("the error event", refused.of("error").each("message"), "declined to answer")
	r.equal("the end and the thread", refused.of("end").each("status")+" "+r.status("/threads/t"), "error error")
}
