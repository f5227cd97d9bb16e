# An agent fixes a failing test, and a second job opens the pull request.
# Copy this file to .github/workflows. docs/guides/ci.md explains it.
name: Fix the tests

on:
  workflow_dispatch:
    inputs:
      hint:
        description: Anything that the agent should know
        required: false

permissions: {}

defaults:
  run:
    shell: bash

jobs:
  fix:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: read
    env:
      PADDOCK_VERSION: latest # pin this to a release
    outputs:
      changed: ${{ steps.fix.outputs.changed }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
          cache: false
      - name: Install Paddock
        run: go install "github.com/paddock/paddock/cmd/paddock@$PADDOCK_VERSION"

      # Commands have no network, so install the project's dependencies here.

      - name: Run the agent
        id: fix
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          HINT: ${{ inputs.hint }}
        run: |
          # The runner must not obey workflow commands in what the tests or the model print.
          token=$(cat /proc/sys/kernel/random/uuid)
          echo "::stop-commands::$token"
          trap 'printf "\n::%s::\n" "$token"' EXIT

          export PADDOCK_DATA="$RUNNER_TEMP/paddock"
          paddock() { command paddock --config paddock.ci.yaml "$@"; }

          if paddock exec -- make test > "$RUNNER_TEMP/test.log" 2>&1; then
            echo "The tests pass, so there is nothing to fix."
            exit 0
          fi
          tail -c 50000 "$RUNNER_TEMP/test.log" | paddock run --thread fix "Fix the failing test. $HINT" -
          paddock exec -- make test # the model's word is not enough

          mkdir "$RUNNER_TEMP/fix"
          paddock diff fix > "$RUNNER_TEMP/fix/fix.patch"
          paddock diff fix --format markdown | tee "$RUNNER_TEMP/fix/summary.md" >> "$GITHUB_STEP_SUMMARY"
          if [ -s "$RUNNER_TEMP/fix/fix.patch" ]; then
            echo changed=true >> "$GITHUB_OUTPUT"
          fi
      - uses: actions/upload-artifact@v4
        if: steps.fix.outputs.changed == 'true'
        with:
          name: fix
          path: ${{ runner.temp }}/fix

  # Only this job can write. It has no model's key, and runs nothing from the repository or the patch.
  pull-request:
    needs: fix
    if: needs.fix.outputs.changed == 'true'
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          name: fix
          path: ${{ runner.temp }}/fix
      - name: Commit the patch
        run: |
          # Git's messages may quote the patch.
          token=$(cat /proc/sys/kernel/random/uuid)
          echo "::stop-commands::$token"
          trap 'printf "\n::%s::\n" "$token"' EXIT

          git apply --whitespace=nowarn "$RUNNER_TEMP/fix/fix.patch"
          git add --all
          if ! git diff --cached --quiet -- .github paddock.ci.yaml ':(glob)**/CODEOWNERS'; then
            echo "The patch changes the workflows, the agent's rules or the code owners, so it is refused."
            exit 1
          fi
          git -c user.name='github-actions[bot]' -c user.email='41898282+github-actions[bot]@users.noreply.github.com' \
            commit --quiet --message 'Fix the failing test'
      - name: Open the pull request
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          branch="paddock/fix-$GITHUB_RUN_ID-$GITHUB_RUN_ATTEMPT"
          gh auth setup-git
          git push --quiet origin "HEAD:refs/heads/$branch"
          gh pr create --base "$GITHUB_REF_NAME" --head "$branch" --title 'Fix the failing test' --body-file "$RUNNER_TEMP/fix/summary.md"
