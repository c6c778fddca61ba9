name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    # Debian 12 has the oldest supported compilers: GCC 12 and Clang 14.
    container: debian:12
    timeout-minutes: 60
    steps:
      - name: Install Git, for the checkout
        run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git
      - uses: actions/checkout@v4
      - name: Trust the checkout, which another user owns
        run: git config --global --add safe.directory '*'
      - run: bash .ci/run
