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
  default: none
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errcheck
    - errorlint
    - gochecknoinits
    - godox
    - govet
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
    # Imports point down or along a floor, never up; tests may import anything.
    # A new package goes into its floor's `deny`, into the next rule's `files`,
    # and into needs-a-floor.
    depguard:
      rules:
        below-floor-1:
          files:
            - &public "${base-path}/{capsule,action,harness,tracer}/**"
            - &floor0 "${base-path}/internal/{canon,checkout,durable,headstart,hint,memo,page,reach,rpc,testenv}/**"
            - "!$test"
          deny:
            - pkg: github.com/purser-project/purser/internal/ledger
            - pkg: github.com/purser-project/purser/internal/verify
            - pkg: github.com/purser-project/purser/internal/witness
            - pkg: github.com/purser-project/purser/internal/api
            - pkg: github.com/purser-project/purser/internal/token
            - pkg: github.com/purser-project/purser/internal/client
            - pkg: github.com/purser-project/purser/internal/agent
            - pkg: github.com/purser-project/purser/internal/policy
            - pkg: github.com/purser-project/purser/internal/redact
            - pkg: github.com/purser-project/purser/internal/keys
            - pkg: github.com/purser-project/purser/internal/sandbox
            - pkg: github.com/purser-project/purser/internal/vault
            - pkg: github.com/purser-project/purser/internal/config
            - pkg: github.com/purser-project/purser/internal/term
            - pkg: github.com/purser-project/purser/internal/timeline
            - pkg: github.com/purser-project/purser/internal/otlp
        below-floor-2:
          files:
            - &floor1 "${base-path}/internal/{ledger,verify,witness,api,token,client,agent,policy,redact,keys,sandbox,vault,config,term,otlp,timeline}/**"
            - *public
            - *floor0
            - "!$test"
          deny:
            - pkg: github.com/purser-project/purser/internal/gate
            - pkg: github.com/purser-project/purser/internal/attest
            - pkg: github.com/purser-project/purser/internal/search
            - pkg: github.com/purser-project/purser/internal/why
            - pkg: github.com/purser-project/purser/internal/erase
            - pkg: github.com/purser-project/purser/internal/record
            - pkg: github.com/purser-project/purser/internal/export
            - pkg: github.com/purser-project/purser/internal/install
            - pkg: github.com/purser-project/purser/internal/audit
        below-floor-3:
          files:
            - &floor2 "${base-path}/internal/{search,why,erase,attest,gate,record,export,install,audit}/**"
            - *public
            - *floor0
            - *floor1
            - "!$test"
          deny:
            - pkg: github.com/purser-project/purser/internal/runner
            - pkg: github.com/purser-project/purser/internal/voice
        below-floor-4:
          files:
            - &floor3 "${base-path}/internal/{runner,voice}/**"
            - *public
            - *floor0
            - *floor1
            - *floor2
            - "!$test"
          deny:
            - pkg: github.com/purser-project/purser/internal/server
            - pkg: github.com/purser-project/purser/internal/hook
            - pkg: github.com/purser-project/purser/internal/mcpproxy
        below-floor-5:
          files:
            - "${base-path}/internal/{server,hook,mcpproxy}/**"
            - *public
            - *floor0
            - *floor1
            - *floor2
            - *floor3
            - "!$test"
          deny:
            - pkg: github.com/purser-project/purser/internal/cli$ # a bare prefix would match client
            - pkg: github.com/purser-project/purser/internal/cli/
        needs-a-floor: # until it has one, a package may import next to nothing
          list-mode: strict
          files:
            - "${base-path}/internal/**"
            - "!${base-path}/internal/{canon,checkout,durable,headstart,hint,memo,page,reach,rpc,testenv}/**"
            - "!${base-path}/internal/{ledger,verify,witness,api,token,client,agent,policy,redact,keys,sandbox,vault,config,term,otlp,timeline}/**"
            - "!${base-path}/internal/{search,why,erase,attest,gate,record,export,install,audit}/**"
            - "!${base-path}/internal/{runner,voice}/**"
            - "!${base-path}/internal/{server,hook,mcpproxy}/**"
            - "!${base-path}/internal/cli/**"
          allow: [embed]
        only-floors-are-imported:
          list-mode: lax
          files: [*public, "${base-path}/internal/**", "!$test"]
          deny:
            - pkg: github.com/purser-project/purser/
          allow:
            - github.com/purser-project/purser/capsule
            - github.com/purser-project/purser/action
            - github.com/purser-project/purser/harness
            - github.com/purser-project/purser/tracer
            - github.com/purser-project/purser/internal/
        verifier-needs-no-writer: # an auditor must be able to read these packages alone
          files: ["${base-path}/{capsule,action}/**", "!$test"]
          deny:
            - pkg: database/sql
            - pkg: modernc.org/sqlite
