package webhook

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/paddock/paddock/internal/storage"
)

// maxSlackText is the length above which Slack refuses a block's text.
const maxSlackText = 3000

type object = map[string]any

// slackMessage returns the message for an event. A model chooses paths and a user
// chooses a thread's id, so those go only into plain text, where they cannot
// mention anyone or add a link.
func slackMessage(a Approval) object {
	summary, action := "Approval needed: "+oneLine(a.Tool), "Review it in Paddock"
	if a.Outcome != "" {
		summary, action = fmt.Sprintf("Approval resolved (%s): %s", a.Outcome, oneLine(a.Tool)), "Open the thread"
	}
	if a.Calls > 1 {
		summary += fmt.Sprintf(" and %d more", a.Calls-1)
	}
	if a.User != "" {
		summary += ", for " + oneLine(a.User)
	}
	details := []string{"Thread: " + oneLine(a.Thread), "Rule: " + oneLine(a.Rule)}
	for _, path := range a.Paths {
		details = append(details, oneLine(path))
	}
	if a.MorePaths {
		details = append(details, "and more paths")
	}

	blocks := []object{plainSection(summary), plainSection(strings.Join(details, "\n"))}
	// A link button would need an app to receive its clicks.
	if link := "<" + escape(a.URL) + "|" + action + ">"; a.URL != "" && a.Outcome != storage.OutcomeDeleted && len(link) <= maxSlackText {
		blocks = append(blocks, object{"type": "section", "text": object{"type": "mrkdwn", "text": link, "verbatim": true}})
	}
	return object{"text": fitSlack(escape(summary)), "mrkdwn": false, "unfurl_links": false, "blocks": blocks}
}

func plainSection(text string) object {
	return object{"type": "section", "text": object{"type": "plain_text", "text": fitSlack(text), "emoji": false}}
}

// fitSlack cuts text to Slack's limit. It counts UTF-16 units, which is safe
// however Slack counts characters.
func fitSlack(text string) string {
	units := 0
	for i, r := range text {
		if units += utf16.RuneLen(r); units >= maxSlackText {
			return text[:i] + "…"
		}
	}
	return text
}

// escape escapes the three characters that Slack reads as markup.
func escape(text string) string {
	return strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(text)
}

// oneLine replaces the characters that would start a line, reorder text or not be seen.
func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return unicode.ReplacementChar
	}, text)
}
