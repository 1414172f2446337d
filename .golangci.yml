version: "2"

run:
  timeout: 10m

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/purser-project/purser]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: none # scripts/test runs go vet itself
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errcheck
    - errorlint
    - gochecknoinits
    - godox
    - ineffassign
    - nolintlint
    - rowserrcheck
    - staticcheck
    - unconvert
    - unused
    - usestdlibvars
  exclusions:
    presets: [std-error-handling]
  settings:
    errcheck:
      exclude-functions:
        - (*database/sql.Tx).Rollback
    nolintlint:
      require-explanation: true
      require-specific: true
    # Imports point down or along a floor, never up. A floor may import only the
    # packages listed for it, so a new package must be given a floor here. Tests
    # may import anything.
    depguard:
      rules:
        floor-0:
          list-mode: lax
          files:
            - "${base-path}/capsule/**"
            - "${base-path}/action/**"
            - "${base-path}/harness/**"
            - "${base-path}/tracer/**"
            - "${base-path}/internal/canon/**"
            - "${base-path}/internal/hint/**"
            - "${base-path}/internal/testenv/**"
            - "!$test"
          deny:
            - pkg: github.com/purser-project/purser/
              desc: it is not on floor 0 or below
          allow:
            - github.com/purser-project/purser/capsule
            - github.com/purser-project/purser/action
            - github.com/purser-project/purser/harness
            - github.com/purser-project/purser/tracer
            - github.com/purser-project/purser/internal/canon
            - github.com/purser-project/purser/internal/hint
            - github.com/purser-project/purser/internal/testenv
        floor-1:
          list-mode: lax
          files:
            - "${base-path}/internal/ledger/**"
            - "${base-path}/internal/verify/**"
            - "${base-path}/internal/client/**"
            - "${base-path}/internal/agent/**"
            - "${base-path}/internal/policy/**"
            - "${base-path}/internal/redact/**"
            - "${base-path}/internal/keys/**"
            - "${base-path}/internal/sandbox/**"
            - "${base-path}/internal/vault/**"
            - "${base-path}/internal/config/**"
            - "${base-path}/internal/term/**"
            - "!$test"
          deny:
            - pkg: github.com/purser-project/purser/
              desc: it is not on floor 1 or below
          allow:
            - github.com/purser-project/purser/capsule
            - github.com/purser-project/purser/action
            - github.com/purser-project/purser/harness
            - github.com/purser-project/purser/tracer
            - github.com/purser-project/purser/internal/canon
            - github.com/purser-project/purser/internal/hint
            - github.com/purser-project/purser/internal/testenv
            - github.com/purser-project/purser/internal/ledger
            - github.com/purser-project/purser/internal/verify
            - github.com/purser-project/purser/internal/client
            - github.com/purser-project/purser/internal/agent
            - github.com/purser-project/purser/internal/policy
            - github.com/purser-project/purser/internal/redact
            - github.com/purser-project/purser/internal/keys
            - github.com/purser-project/purser/internal/sandbox
            - github.com/purser-project/purser/internal/vault
            - github.com/purser-project/purser/internal/config
            - github.com/purser-project/purser/internal/term
        floor-2:
          list-mode: lax
          files:
            - "${base-path}/internal/gate/**"
            - "${base-path}/internal/record/**"
            - "${base-path}/internal/export/**"
            - "!$test"
          deny:
            - pkg: github.com/purser-project/purser/
              desc: it is not on floor 2 or below
          allow:
            - github.com/purser-project/purser/capsule
            - github.com/purser-project/purser/action
            - github.com/purser-project/purser/harness
            - github.com/purser-project/purser/tracer
            - github.com/purser-project/purser/internal/canon
            - github.com/purser-project/purser/internal/hint
            - github.com/purser-project/purser/internal/testenv
            - github.com/purser-project/purser/internal/ledger
            - github.com/purser-project/purser/internal/verify
            - github.com/purser-project/purser/internal/client
            - github.com/purser-project/purser/internal/agent
            - github.com/purser-project/purser/internal/policy
            - github.com/purser-project/purser/internal/redact
            - github.com/purser-project/purser/internal/keys
            - github.com/purser-project/purser/internal/sandbox
            - github.com/purser-project/purser/internal/vault
            - github.com/purser-project/purser/internal/config
            - github.com/purser-project/purser/internal/term
            - github.com/purser-project/purser/internal/gate
            - github.com/purser-project/purser/internal/record
            - github.com/purser-project/purser/internal/export
        floor-3:
          list-mode: lax
          files:
            - "${base-path}/internal/runner/**"
            - "${base-path}/internal/voice/**"
            - "!$test"
          deny:
            - pkg: github.com/purser-project/purser/
              desc: it is not on floor 3 or below
          allow:
            - github.com/purser-project/purser/capsule
            - github.com/purser-project/purser/action
            - github.com/purser-project/purser/harness
            - github.com/purser-project/purser/tracer
            - github.com/purser-project/purser/internal/canon
            - github.com/purser-project/purser/internal/hint
            - github.com/purser-project/purser/internal/testenv
            - github.com/purser-project/purser/internal/ledger
            - github.com/purser-project/purser/internal/verify
            - github.com/purser-project/purser/internal/client
            - github.com/purser-project/purser/internal/agent
            - github.com/purser-project/purser/internal/policy
            - github.com/purser-project/purser/internal/redact
            - github.com/purser-project/purser/internal/keys
            - github.com/purser-project/purser/internal/sandbox
            - github.com/purser-project/purser/internal/vault
            - github.com/purser-project/purser/internal/config
            - github.com/purser-project/purser/internal/term
            - github.com/purser-project/purser/internal/gate
            - github.com/purser-project/purser/internal/record
            - github.com/purser-project/purser/internal/export
            - github.com/purser-project/purser/internal/runner
            - github.com/purser-project/purser/internal/voice
        floor-4:
          list-mode: lax
          files:
            - "${base-path}/internal/server/**"
            - "${base-path}/internal/hook/**"
            - "${base-path}/internal/mcpproxy/**"
            - "!$test"
          deny:
            - pkg: github.com/purser-project/purser/
              desc: it is not on floor 4 or below
          allow:
            - github.com/purser-project/purser/capsule
            - github.com/purser-project/purser/action
            - github.com/purser-project/purser/harness
            - github.com/purser-project/purser/tracer
            - github.com/purser-project/purser/internal/canon
            - github.com/purser-project/purser/internal/hint
            - github.com/purser-project/purser/internal/testenv
            - github.com/purser-project/purser/internal/ledger
            - github.com/purser-project/purser/internal/verify
            - github.com/purser-project/purser/internal/client
            - github.com/purser-project/purser/internal/agent
            - github.com/purser-project/purser/internal/policy
            - github.com/purser-project/purser/internal/redact
            - github.com/purser-project/purser/internal/keys
            - github.com/purser-project/purser/internal/sandbox
            - github.com/purser-project/purser/internal/vault
            - github.com/purser-project/purser/internal/config
            - github.com/purser-project/purser/internal/term
            - github.com/purser-project/purser/internal/gate
            - github.com/purser-project/purser/internal/record
            - github.com/purser-project/purser/internal/export
            - github.com/purser-project/purser/internal/runner
            - github.com/purser-project/purser/internal/voice
            - github.com/purser-project/purser/internal/server
            - github.com/purser-project/purser/internal/hook
            - github.com/purser-project/purser/internal/mcpproxy
        floor-5:
          list-mode: lax
          files:
            - "${base-path}/internal/cli/**"
            - "!$test"
          deny:
            - pkg: github.com/purser-project/purser/cmd
              desc: it is above floor 5
        every-package-has-a-floor:
          list-mode: lax
          files:
            - "${base-path}/internal/**"
            - "!${base-path}/internal/canon/**"
            - "!${base-path}/internal/hint/**"
            - "!${base-path}/internal/testenv/**"
            - "!${base-path}/internal/ledger/**"
            - "!${base-path}/internal/verify/**"
            - "!${base-path}/internal/client/**"
            - "!${base-path}/internal/agent/**"
            - "!${base-path}/internal/policy/**"
            - "!${base-path}/internal/redact/**"
            - "!${base-path}/internal/keys/**"
            - "!${base-path}/internal/sandbox/**"
            - "!${base-path}/internal/vault/**"
            - "!${base-path}/internal/config/**"
            - "!${base-path}/internal/term/**"
            - "!${base-path}/internal/gate/**"
            - "!${base-path}/internal/record/**"
            - "!${base-path}/internal/export/**"
            - "!${base-path}/internal/runner/**"
            - "!${base-path}/internal/voice/**"
            - "!${base-path}/internal/server/**"
            - "!${base-path}/internal/hook/**"
            - "!${base-path}/internal/mcpproxy/**"
            - "!${base-path}/internal/cli/**"
          deny:
            - pkg: github.com/purser-project/purser/
              desc: give the importing package a floor in .golangci.yml
        verifier-needs-no-writer:
          list-mode: lax
          files:
            - "${base-path}/capsule/**"
            - "${base-path}/action/**"
            - "!$test"
          deny:
            - pkg: database/sql
              desc: an auditor must be able to read this package alone
            - pkg: modernc.org/sqlite
              desc: an auditor must be able to read this package alone
