name: desk
model: script:script.yaml
mounts:
  /own: {store: own, per_user: true}
permissions:
  - {operations: [write], paths: [/reports/**], mode: interrupt}
server:
  keys:
    - {user: pilot, key_env: PILOT_KEY}
    - {user: copilot, key_env: COPILOT_KEY}
    - {user: chief, key_env: CHIEF_KEY, reviewer: true}
