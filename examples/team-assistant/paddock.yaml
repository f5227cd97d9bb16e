# A team's code assistant, in four layers. Memory says what should be done,
# permissions what may be done, the sandbox where commands run, and the audit
# log, which is always on, what happened.
name: team-assistant
model: script:script.yaml # for a real one: --model anthropic:claude-sonnet-5-5
system_prompt: You are this team's code assistant. Make small changes, and test them.

mounts:
  /workspace: {disk: project}
  /memory: {disk: memory} # on a server with several instances: {store: team}
memory: [/memory/AGENTS.md]

permissions:
  # Denies come first, so that they also cover a .env inside src/.
  - operations: [read, write]
    paths: [/**/.env, /workspace/secrets/**, /workspace/.git/**, /workspace/build/**]
    mode: deny
  - {operations: [read], paths: [/workspace/src/**, /workspace/tests/**, /memory/**]}
  # A rule on writes applies to edit_file, write_file, delete and commands alike.
  - {operations: [write], paths: [/workspace/src/**, /workspace/tests/**, /memory/**], mode: interrupt}
  - {operations: [read, write], paths: [/**], mode: deny}

interrupt_on: {execute: true}
sandbox:
  enabled: true
  workdir: /workspace
  timeout: 120s
