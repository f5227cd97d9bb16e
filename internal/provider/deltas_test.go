package provider

import (
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/paddock/paddock/llm"
)

func TestJoinedDeltasAddUpToTheReply(t *testing.T) {
	var text, reasoning []byte
	var args [2][]byte
	reply := &Reply{emit: func(delta llm.Delta) {
		text, reasoning = append(text, delta.Text...), append(reasoning, delta.Reasoning...)
		if call := delta.Call; call != nil {
			args[call.Index] = append(args[call.Index], call.Args...)
		}
	}}
	first, second := reply.BeginCall("", "ls"), reply.BeginCall("", "ls")
	kinds := []func(string){reply.Text, reply.Reasoning, func(s string) { reply.Args(first, s) }, func(s string) { reply.Args(second, s) }}
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		add := kinds[random.IntN(len(kinds))]
		for i := range random.IntN(100) {
			add(strconv.Itoa(i))
		}
	}
	reply.flush()
	if string(text) != reply.text.String() || string(reasoning) != reply.reasoning.String() || string(args[0]) != string(first.Args) || string(args[1]) != string(second.Args) {
		t.Error("the deltas differ from the reply")
	}
	if reply.err != nil || reply.deltas > 15_000 {
		t.Errorf("about 100,000 pieces made %d deltas, and the error %v", reply.deltas, reply.err)
	}
}
