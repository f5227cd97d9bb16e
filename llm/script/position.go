package script

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/note"
	"github.com/paddock/paddock/llm"
)

// A position names a step. Its script is -1 if none matched the prompt.
type position struct{ script, step int }

// native stores the position in a reply. The next step can then be found without
// scanning the history, even after compaction.
func (p position) native() *llm.Native {
	return &llm.Native{Provider: provider, Data: fmt.Appendf(nil, "[%d,%d]", p.script, p.step)}
}

// next finds the step that continues messages.
func (m *model) next(messages []*llm.Message) (at position, found bool) {
	unmarked := 0 // replies that carry no position, as in a history built by hand
	for _, message := range slices.Backward(messages) {
		switch {
		case message.Role == llm.User && !note.Is(message):
			prompt := strings.ToLower(message.Text())
			script := slices.IndexFunc(m.phrases, func(phrase string) bool { return strings.Contains(prompt, phrase) })
			return position{script, unmarked}, true
		case message.Role == llm.Assistant && message.Stop != llm.StopCancelled:
			var mark [2]int
			if n := message.Native; n != nil && n.Provider == provider && json.Unmarshal(n.Data, &mark) == nil &&
				mark[0] < len(m.replies) && mark[1] >= 0 {
				return position{mark[0], mark[1] + 1 + unmarked}, true
			}
			unmarked++
		}
	}
	return position{}, false
}

// lastResultsFailed reports whether any result since the last reply or prompt failed.
func lastResultsFailed(messages []*llm.Message) bool {
	for _, message := range slices.Backward(messages) {
		if message.Role == llm.Assistant || message.Role == llm.User && !note.Is(message) {
			break
		}
		if message.Failed {
			return true
		}
	}
	return false
}
