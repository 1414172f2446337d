name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
      - uses: actions/setup-python@v5
        with:
          # The SDK's wheel is tested on the first. The last becomes python3.
          python-version: |
            3.10
            3.11
      - uses: actions/setup-node@v4
        with:
          node-version: 22
          check-latest: true

      # scripts/setup installs these only as root.
      - name: Install system packages
        run: |
          sudo apt-get update -qq
          sudo apt-get install -qq -y --no-install-recommends bubblewrap iproute2 postgresql sqlite3

      # Ubuntu's AppArmor takes all capabilities from an ordinary user's namespaces,
      # and both the sandbox and the rig for real agents need them.
      - name: Allow user namespaces
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0

      - run: ./scripts/test
        env:
          PURSER_TEST_CHROMIUM: /usr/bin/google-chrome # Ubuntu has Chromium only as a snap
