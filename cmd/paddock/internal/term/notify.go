package term

import (
	"github.com/paddock/paddock"
)

// Notification returns the sequences that tell the user that an interrupt waits:
// OSC 9, which many terminals show on the desktop, and the bell for the others.
// A desktop may keep the text or show it while locked, so it names only the tool.
func Notification(interrupt *paddock.Interrupt) string {
	const maxName = 64
	text := "approval needed for " + Line(Clip(interrupt.Actions[0].Tool, maxName))
	if interrupt.Actions[0].Question != "" {
		text = "the agent has a question"
	}
	return "\x1b]9;Paddock: " + text + "\a\a"
}
