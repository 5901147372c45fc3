# The linters and the tests. They make network namespaces and start sshd, so they need root.
name: Test

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    container:
      image: debian:12
      options: --privileged --init
    env:
      RPSLAB_NO_SKIPS: "1"
    steps:
      - run: apt-get update && apt-get install -y ca-certificates git
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: git config --global --add safe.directory "$PWD"
      - run: scripts/test # first and alone, as the README gives it
      - run: scripts/test --slow
