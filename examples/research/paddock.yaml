# A research desk: the agent plans, has subagents read the sources in parallel,
# and writes a briefing in the format that a skill describes.
name: research
model: script:script.yaml # for a real one: --model anthropic:claude-sonnet-5-5
system_prompt: >-
  Answer questions from the documents in /sources. Make a plan first, give each
  document to a reader, and write the answer to /briefings as the briefing skill says.

mounts: # /briefings is not mounted, so its files are kept in the thread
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
