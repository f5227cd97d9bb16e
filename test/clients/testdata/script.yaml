# A prompt picks the first script whose phrase it contains.
scripts:
  - when: dispatch
    steps:
      - text: First a plan.
        calls: [{name: write_todos, args: {todos: [{content: File the report, status: in_progress}]}}]
      - calls: [{name: write_file, args: {file_path: /notes/kase.md, content: "KASE: 7838 ft\n"}}]
      - calls: [{name: write_file, args: {file_path: /reports/kase.md, content: "KASE is high.\n"}}]
      - text: Done.
        if_failed: {text: Not filed.}
  - when: one after another
    steps:
      - calls: [{name: write_file, args: {file_path: /reports/first.md, content: first}}]
      - calls: [{name: write_file, args: {file_path: /reports/second.md, content: second}}]
      - text: Done.
  - when: both at once
    steps:
      - calls:
          - {name: write_file, args: {file_path: /reports/first.md, content: first}}
          - {name: write_file, args: {file_path: /reports/second.md, content: second}}
      - text: Done.
  - when: every mount
    steps:
      - calls: [{name: write_file, args: {file_path: /scratch.txt, content: in state}}]
      - calls: [{name: write_file, args: {file_path: /project/out.txt, content: on disk}}]
      - calls: [{name: write_file, args: {file_path: /shared/out.txt, content: in the store}}]
      - text: Done.
  - when: tidy up
    steps:
      - calls:
          - {name: delete, args: {file_path: /scratch.txt}}
          - {name: delete, args: {file_path: /project/out.txt}}
          - {name: delete, args: {file_path: /shared/out.txt}}
      - text: Done.
  - when: read the note
    steps:
      - calls: [{name: read_file, args: {file_path: /notes/kase.md}}]
      - text: Done.
  - when: write my log
    steps:
      - calls: [{name: write_file, args: {file_path: /own/log.txt, content: two landings}}]
      - text: Done.
  - when: read my log
    steps:
      - calls: [{name: read_file, args: {file_path: /own/log.txt}}]
      - text: Found.
        if_failed: {text: No log.}
  - when: send two clerks
    steps:
      - calls:
          - {name: task, args: {subagent_type: clerk, description: Check the wind.}}
          - {name: task, args: {subagent_type: clerk, description: Check the fuel.}}
      - text: Both are back.
  - when: check the wind
    steps:
      - calls: [{name: write_file, args: {file_path: /notes/wind.md, content: calm}}]
      - text: The wind is calm.
  - when: check the fuel
    steps: [{text: The tanks are full.}]
  - when: have a clerk file
    steps:
      - calls: [{name: task, args: {subagent_type: clerk, description: File the plan.}}]
      - text: The clerk is back.
  - when: file the plan
    steps:
      - calls: [{name: write_file, args: {file_path: /reports/plan.md, content: direct}}]
      - text: The plan is filed.
  - when: keep a clerk waiting
    steps: [{calls: [{name: task, args: {subagent_type: clerk, description: Stall.}}]}]
  - when: count
    steps:
      - text: one two three four five six seven eight
        word_delay: 30ms
        usage: {input: 12, output: 8}
  # Sends one word and keeps the thread busy, so that no test depends on timing.
  - when: stall
    steps: [{text: Stand by, word_delay: 1h}]
steps:
  - text: Roger.
