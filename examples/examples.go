// Package examples embeds the example files that "paddock demo" uses.
// README.md in this folder describes all the examples.
package examples

import "embed"

// TeamAssistant holds the folder team-assistant.
//
//go:embed all:team-assistant
var TeamAssistant embed.FS
