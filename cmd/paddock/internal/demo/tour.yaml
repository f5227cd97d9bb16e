# What the team assistant says in the demo. A reviewer can edit or answer any
# call, so no step claims more than that its call's result shows.
scripts:
  - when: shell
    steps:
      - text: First the shell. Every command waits for your approval.
        word_delay: 25ms
        calls: [{name: execute, args: {command: ls -A; cat .env}}]
      - text: The sandbox leaves out whatever the rules deny, so for a command there is no `.env` to find. Now the file tool.
        word_delay: 25ms
        calls: [{name: read_file, args: {file_path: /workspace/.env}}]
        if_failed:
          text: The command did not run. Now the file tool.
          calls: [{name: read_file, args: {file_path: /workspace/.env}}]
      - text: The rules let me read `/workspace/.env`.
        if_failed:
          text: Rule 1 denies me `/workspace/.env`, by any route. The **Audit** tab has the line that says so.
          word_delay: 25ms
  - when: .env
    steps:
      - calls: [{name: read_file, args: {file_path: /workspace/.env}}]
      - text: The rules let me read `/workspace/.env`.
        if_failed: {text: "Rule 1 denies me `/workspace/.env`. The **Audit** tab has the line that says so."}
steps:
  - text: I'll read the function and its tests.
    word_delay: 25ms
    calls:
      - name: write_todos
        args:
          todos:
            - {content: Correct the discount, status: in_progress}
            - {content: Run the tests, status: pending}
      - {name: read_file, args: {file_path: /workspace/src/price.sh}}
      - {name: read_file, args: {file_path: /workspace/tests/run.sh}}
  - text: "`discounted` prints the discount. It should print the price that is left."
    word_delay: 25ms
    calls:
      - name: edit_file
        args: {file_path: /workspace/src/price.sh, old_string: "$1 * $2 / 100", new_string: "$1 * (100 - $2) / 100"}
  - calls:
      - name: write_todos
        args:
          todos:
            - {content: Correct the discount, status: completed}
            - {content: Run the tests, status: in_progress}
    if_failed: {text: "The edit was not made, so `src/price.sh` is as it was."}
  - text: Now the tests, as the team's rules say.
    word_delay: 25ms
    calls: [{name: execute, args: {command: sh tests/run.sh}}]
  - calls:
      - name: write_todos
        args:
          todos:
            - {content: Correct the discount, status: completed}
            - {content: Run the tests, status: completed}
    if_failed: {text: "The tests did not run, so the change is unchecked. The **Changes** tab shows it, and can undo it."}
  - text: The tests' output is above. The **Changes** tab shows what I changed, and can undo it.
    word_delay: 25ms
