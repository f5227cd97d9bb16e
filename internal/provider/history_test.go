package provider

import (
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/paddock/paddock/llm"
)

type countingAPI struct {
	API
	encoded int
}

func (a *countingAPI) Encode(Turn) Fragment { a.encoded++; return Fragment{} }

func TestMessagesAreEncodedOnceAndThenReleased(t *testing.T) {
	api := &countingAPI{}
	m := &model{api: api, cache: new(sync.Map)}
	func() {
		var messages []*llm.Message
		for range 100 {
			messages = append(messages, &llm.Message{Role: llm.User})
			m.history(messages, 0)
		}
	}()
	if api.encoded != 100 {
		t.Errorf("100 messages took %d encodings", api.encoded)
	}
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
		runtime.GC()
		left := 0
		for range m.cache.Range {
			left++
		}
		if left == 0 {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("%d encodings outlive their messages", left)
		}
	}
}
