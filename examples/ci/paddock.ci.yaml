# The agent of fix-tests.yml. Copy this file to the root of the repository.
name: fix-tests
model: anthropic:claude-sonnet-4-6
system_prompt: Fix the cause of the failing test with a small change, and run "make test" to check it. Do not weaken a test.

mounts:
  /workspace: {disk: .}

# The checkout is thrown away, so writes need no approval: people approve the pull request.
permissions:
  - {operations: [read, write], paths: [/**/.env, /**/secrets/**], mode: deny}
  - {operations: [write], paths: [/workspace/.github/**, /workspace/.git/**, /**/CODEOWNERS], mode: deny}

sandbox:
  enabled: true
  timeout: 10m
