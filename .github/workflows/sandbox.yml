# NOT YET RUN: this workflow has only been checked with actionlint.
#
# It runs the executors' conformance suite on machines as GitHub sets them up.
name: Sandbox

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  conformance:
    name: ${{ matrix.tier }} on ${{ matrix.os }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        include:
          - {os: ubuntu-24.04, tier: landlock}
          - {os: ubuntu-24.04, tier: namespaces}
          - {os: ubuntu-24.04, tier: container}
          - {os: macos-15, tier: seatbelt}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod

      # Landlock's job leaves the runner as it is, since that is what the tier is for.
      - name: Allow user namespaces
        if: matrix.tier == 'namespaces'
        run: |
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          sudo apt-get update
          sudo apt-get install -y bubblewrap
      - name: Install podman
        if: matrix.tier == 'container'
        run: |
          sudo apt-get update
          sudo apt-get install -y busybox-static podman runc

      # Runners set CI, so a tier that cannot start fails and is not skipped.
      - name: Run the suite
        env:
          TIER: ${{ matrix.tier }}
        run: go test -v -run Conformance "./internal/executor/$TIER/..."
