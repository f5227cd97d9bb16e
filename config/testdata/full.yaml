name: desk
model:
  name: anthropic:claude-sonnet-5-5
  api_key_env: DESK_KEY
  context_window: 50_000
  temperature: 0
system_prompt: |
  You are a code assistant.
  Be brief.
base_prompt: ""
mounts:
  /workspace: {disk: .}
  /memory: {store: team}
  /home: {store: people, per_user: true}
  /reference: {disk: ../../docs, read_only: true}
  /archive: {s3: s3://bucket/prefix, endpoint: "http://127.0.0.1:1", region: here}
  /scratch: state
memory: [/memory/AGENTS.md]
skills: [/reference]
permissions:
  - {operations: [read, write], paths: &secrets [/**/.env, /workspace/secrets/**], mode: deny}
  - {operations: [write], paths: [/workspace/reports/**], mode: interrupt}
  - operations: [read]
    paths: ["/workspace/{a,b}/**"]
interrupt_on:
  execute: true
  grep: false
  delete: {allowed_decisions: [approve, reject], description: Look twice.}
  docs_search: true
disable_tools: [glob]
sandbox:
  enabled: true
  workdir: /workspace
  timeout: 120s
  scratch: [/workspace/build/**]
  commands: {allow: [go test], deny: [git push]}
  env: {VERSION: 1.10}
  expose: [.]
  network: [example.com]
  limits: {output: 64KiB, processes: 50, memory: 2GiB, writes: 1000}
general_purpose: false
subagents:
  - name: reviewer
    description: Reviews a change.
    system_prompt: Be exact.
    model: script:script.yaml
    tools: [read_file, docs_search]
    skills: [/reference]
    permissions: [{operations: [read], paths: *secrets, mode: deny}]
    interrupt_on: {read_file: true}
    steps: 7
  - {name: searcher, description: Searches., tools: [docs_search]}
mcp_servers:
  docs: {command: ./no-such-server, args: [--port, 8080]}
output_schema: {type: object, properties: {count: {type: integer, minimum: 1}}}
limits: {steps: 1000, tokens: 2000000, repeats: 2, subagents: 3}
server:
  keys:
    - {user: ci, key_env: DESK_CI_KEY}
    - {user: lead, key_sha256: E3B0C44298FC1C149AFBF4C8996FB92427AE41E4649B934CA495991B7852B855, reviewer: true}
  cors_origins: ["https://app.example.com"]
  allowed_hosts: [desk.example.com]
  max_body: 16MiB
  max_runs: 8
  retention: 30d
