//go:build unix

package main

import (
	"strings"
	"testing"
)

func TestChatDropsEndedBackgroundTasksFromTheStatus(t *testing.T) {
	t.Parallel()
	w := newFolder(t, map[string]string{
		"paddock.yaml": `model: script:model.yaml
subagents:
  - {name: finisher, description: Ends., system_prompt: Work., background: true}
  - {name: failer, description: Fails., system_prompt: Work., background: true, steps: 1}`,
		"model.yaml": `scripts: [{when: errand, steps: [{delay: 50ms, calls: [{name: ls, args: {path: /}}]}, {text: Listed.}]}]
steps:
  - calls:
      - {name: start_async_task, args: {subagent_type: finisher, description: errand}}
      - {name: start_async_task, args: {subagent_type: failer, description: errand}}
  - {text: Waiting., delay: 500ms}
  - {text: Still working, word_delay: 1h}`,
	}).chat(120, 40)
	w.press("go\r")
	w.see("Told the agent: A background task has ended")
	w.until("a status without tasks", func(text string) bool {
		return strings.Contains(text, "finisher: ✓ ls") && strings.Contains(text, "failer: ✓ ls") && !strings.Contains(text, ": 1 call")
	})
}
