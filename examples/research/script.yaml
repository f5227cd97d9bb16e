# Fixed steps that stand in for a model, so that the example needs no key.
# A reader's task is its prompt, so the first two scripts are the readers'.
scripts:
  - when: Read /sources/trial.md
    steps:
      - calls: [{name: read_file, args: {file_path: /sources/trial.md}}]
      - text: The bike delivered 14 parcels an hour and the van 11. The bike carries 120 kg at most (/sources/trial.md).
        if_failed: {text: I could not read /sources/trial.md.}
  - when: Read /sources/costs.md
    steps:
      - calls: [{name: read_file, args: {file_path: /sources/costs.md}}]
      - text: A bike costs 90 a month and a van 610, without wages (/sources/costs.md).
        if_failed: {text: I could not read /sources/costs.md.}
steps:
  - text: I'll make a plan, and see how a briefing should look.
    calls:
      - name: write_todos
        args:
          todos:
            - {content: Have both sources read, status: in_progress}
            - {content: Write the briefing, status: pending}
      - {name: read_file, args: {file_path: /skills/briefing/SKILL.md}}
  - calls:
      - {name: task, args: {subagent_type: reader, description: Read /sources/trial.md and compare speed and load.}}
      - {name: task, args: {subagent_type: reader, description: Read /sources/costs.md and compare costs.}}
  - calls:
      - name: write_file
        args:
          file_path: /briefings/cargo-bikes.md
          content: |
            Use a cargo bike on the town-centre route, and keep a van for heavy loads.

            ## Evidence
            - The bike delivered 14 parcels an hour, and the van 11. /sources/trial.md
            - The bike carries 120 kg at most. /sources/trial.md
            - The bike costs 90 a month, and the van 610. /sources/costs.md

            ## Open questions
            - Wages, and how the bike does in winter.
    if_failed: {text: "A reader failed, so I have not written the briefing."}
  - calls:
      - name: write_todos
        args:
          todos:
            - {content: Have both sources read, status: completed}
            - {content: Write the briefing, status: completed}
    if_failed: {text: I could not save the briefing.}
  - text: Use a cargo bike in the town centre. It is faster there and far cheaper. The briefing is /briefings/cargo-bikes.md.
