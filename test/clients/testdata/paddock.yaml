name: desk
model: script:script.yaml
mounts:
  /project: {disk: project}
  /handbook: {disk: handbook, read_only: true}
  /skills: {disk: skills, read_only: true}
  /shared: {store: team}
memory: [/handbook/AGENTS.md]
skills: [/skills]
permissions:
  - {operations: [read, write], paths: [/vault/**], mode: deny}
  - {operations: [write], paths: [/reports/**], mode: interrupt}
subagents:
  - {name: clerk, description: Does one errand., system_prompt: Do the errand.}
