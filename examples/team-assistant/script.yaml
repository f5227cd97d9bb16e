# Fixed steps that stand in for a model, so that the example needs no key.
scripts:
  - when: secret
    steps:
      - calls: [{name: read_file, args: {file_path: /workspace/.env}}]
      - text: The rules let me read /workspace/.env.
        if_failed: {text: I cannot read /workspace/.env. A rule denies it.}
  - when: remember
    steps:
      - calls:
          - name: edit_file
            args:
              file_path: /memory/AGENTS.md
              old_string: "# Team rules\n\n"
              new_string: "# Team rules\n\n- Indent with tabs.\n"
      - text: The rule about tabs is in the team's memory now.
        if_failed: {text: The team's memory is unchanged.}
steps:
  - text: I'll read the function and its tests.
    calls:
      - {name: read_file, args: {file_path: /workspace/src/price.sh}}
      - {name: read_file, args: {file_path: /workspace/tests/run.sh}}
  - text: The function should return the price that is left, not the discount.
    calls:
      - name: edit_file
        args: {file_path: /workspace/src/price.sh, old_string: "$1 * $2 / 100", new_string: "$1 * (100 - $2) / 100"}
  - text: Now the tests, as the team's rules say.
    calls: [{name: execute, args: {command: sh tests/run.sh}}]
    if_failed: {text: "The edit was not made, so src/price.sh is as it was."}
  - text: I changed discounted to return the remaining price, and ran the tests. Their output is above.
    if_failed: {text: "I changed discounted, but I have not seen the tests pass."}
