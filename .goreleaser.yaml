# `goreleaser release --snapshot --clean` builds dist/. scripts/test-release also runs what it built.
version: 2
project_name: purser

env:
  - CGO_ENABLED=0
  # Debug tables are stripped, so they need not be compiled. Here, the hook below shares the flags.
  - GOFLAGS=-trimpath -gcflags=all=-dwarf=false

before:
  hooks:
    - mkdir -p .cache/completions
    - go build -ldflags=-s -o .cache/purser ./cmd/purser
    - sh -ec 'for shell in bash zsh fish; do .cache/purser completion $shell >.cache/completions/purser.$shell; done'
    - sh -ec 'scripts/licences >.cache/THIRD_PARTY_LICENSES'

builds:
  - main: ./cmd/purser
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    mod_timestamp: "{{ .CommitTimestamp }}"
    ldflags:
      - -s -w
      - -X github.com/purser-project/purser/internal/cli.releaseVersion=v{{ .Version }}
      - -X github.com/purser-project/purser/internal/cli.releaseCommit={{ .FullCommit }}

archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    files:
      - LICENSE
      - NOTICE*
      - src: .cache/THIRD_PARTY_LICENSES
        strip_parent: true
      - README.md
      - docs
      - src: .cache/completions/*
        dst: completions
        strip_parent: true

nfpms:
  - formats: [deb]
    maintainer: The purser project
    description: |-
      Keeps the books on AI agents
      Seals what agents did into signed chains that anyone can verify, and gates
      each tool call before it runs.
    license: Apache-2.0
    section: devel
    recommends: [bubblewrap] # the sandbox of `purser run`
    contents:
      - {src: LICENSE, dst: /usr/share/doc/purser/copyright}
      - {src: NOTICE, dst: /usr/share/doc/purser/NOTICE}
      - {src: .cache/THIRD_PARTY_LICENSES, dst: /usr/share/doc/purser/THIRD_PARTY_LICENSES}
      - {src: .cache/completions/purser.bash, dst: /usr/share/bash-completion/completions/purser}
      - {src: .cache/completions/purser.zsh, dst: /usr/share/zsh/vendor-completions/_purser}
      - {src: .cache/completions/purser.fish, dst: /usr/share/fish/vendor_completions.d/purser.fish}

checksum:
  name_template: checksums.txt
