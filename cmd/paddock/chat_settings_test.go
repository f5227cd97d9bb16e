//go:build unix

package main

import (
	"path/filepath"
	"strings"
	"testing"
)

const shiftTab = "\x1b[Z"

func TestChatSwitchesModes(t *testing.T) {
	t.Parallel()
	f := newFolder(t, map[string]string{
		"paddock.yaml": "model: script:model.yaml\nmounts: {/w: {disk: .}}\npermissions: [{operations: [write], paths: [/w/**], mode: interrupt, accept_edits: true}]",
		"model.yaml":   "steps: [{calls: [{name: write_file, args: {file_path: /w/a, content: new}}]}, {text: Written., if_failed: {text: Refused.}}]",
	})
	f.output("trust")
	w := f.chat(100, 30, "--thread", "t")
	w.press(shiftTab + shiftTab + "go\r/mode\r")
	w.see("denied: plan mode", "Refused.", "* plan")
	w.shows("plan mode · ")
	f.wantFile("a", "")
	w.press("/mode fast\r")
	w.see("error:", "fast")
	w.press("/mode accept-edits\rgo\r")
	w.see("Written.", "Files changed")
	f.wantFile("a", "new")
	w.leave()

	w = f.chat(100, 30, "--continue")
	w.press("/")
	w.shows("accept-edits mode\n› /diff")
	w.press("\x03" + shiftTab)
	w.leave()
	if log := f.output("audit", "--json"); !strings.Contains(log, "from accept-edits to plan") {
		t.Errorf("the last change was not audited:\n%s", log)
	}

	w = f.chat(100, 30, "--mode", "plan")
	w.press("go\r")
	w.see("denied: plan mode")
}

func TestChatSwitchesModesDuringARun(t *testing.T) {
	f, model := puppetFolder(t, map[string]string{})
	w := f.chat(100, 30)
	w.press("go\r")
	model.gets("go")
	w.shows("Ctrl-C stops")
	w.press("/mode plan\r")
	w.until("the mode to be stored", func(string) bool { return strings.Contains(f.output("audit", "--json"), "from default to plan") })
	model.calls("1", "write_file", `{"file_path": "/w/a", "content": "new"}`)
	w.see("denied: plan mode")
	f.wantFile("a", "")
}

func TestChatSwitchesTheModelOfOneThread(t *testing.T) {
	t.Parallel()
	f := newFolder(t, map[string]string{
		"paddock.yaml": "model: script:first.yaml\n",
		"first.yaml":   "steps: [{text: From the first.}]",
		"second.yaml": `scripts: [{when: survey, steps: [{calls: [{name: ls, args: {path: /}}]}, {text: Surveyed.}]}]
steps: [{calls: [{name: task, args: {subagent_type: general-purpose, description: survey}}]}, {text: From the second.}]`,
		"managed.yaml": "allow: {base_urls: [https://gateway.example.com]}",
	})
	f.env = append(f.env, "PADDOCK_MANAGED_CONFIG="+filepath.Join(f.dir, "managed.yaml"))
	w := f.chat(200, 30, "--thread", "t")
	w.press("/model ollama:m\r")
	w.see("the model is still script:first.yaml", "is not in allow.base_urls")
	w.press("/model script:second.yaml\rgo\r/new\rgo\r/threads t\rgo\r/model\r")
	w.see("general-purpose: ✓ ls /", "From the second.", "new thread", "From the first.", "Thread t", "From the second.", "From the second.", "Model: script:second.yaml")
	w.leave()
	w.see("paddock chat --thread t --model script:second.yaml")

	w = f.chat(200, 30, "--thread", "t")
	w.see("The last reply came from script:second.yaml")
	w.press("/model script:second.yaml\r/model default\rgo\r")
	w.see("From the first.")
	w.leave()
}
