# A research desk: the agent plans, sends readers to the sources side by side,
# and writes a briefing in the form that a skill lays down.
name: research
model: script:script.yaml # for a real one: --model anthropic:claude-sonnet-4-6
system_prompt: >-
  Answer questions from the documents in /sources. Make a plan first, give each
  document to a reader, and write the answer to /briefings as the briefing skill says.

mounts: # /briefings is not named, so it lives in the thread
  /sources: {disk: sources, read_only: true}
  /skills: {disk: skills, read_only: true}
skills: [/skills]

permissions:
  - {operations: [read], paths: [/sources/**]}
  - {operations: [read, write], paths: [/briefings/**]}
  - {operations: [read, write], paths: [/**], mode: deny}

general_purpose: false
subagents:
  - name: reader
    description: Reads one document and reports what it says about a question.
    system_prompt: Report only what the document says, with its figures and its path.
    tools: [ls, read_file, grep]
    permissions: [{operations: [write], paths: [/**], mode: deny}]
    steps: 20
