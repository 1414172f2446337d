# Sourced by the other scripts: moves to the top folder and puts the cached tools
# on PATH. These scripts keep to what macOS's bash 3.2 has.
# shellcheck shell=bash

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit 2

mkdir -p "${PURSER_TEST_CACHE:=.cache}/bin"
cache=$(cd "$PURSER_TEST_CACHE" && pwd)
export PURSER_TEST_CACHE=$cache AGENTS_DIR=$cache/agents CGO_ENABLED=0
export PATH=$cache/bin:$cache/venv/bin:$PATH

have() { command -v "$1" >/dev/null 2>&1; }

# leave_home DIR moves HOME to a throwaway folder and drops the variables that
# lead purser to real ledgers and agents. Go keeps its caches and settings.
leave_home() {
  local name
  for name in GOCACHE GOMODCACHE GOPATH GOENV; do
    export "$name=$(go env "$name")"
  done
  for name in $(compgen -e); do
    case $name in
      PURSER_TEST_*) ;;
      PURSER_* | CLAUDE* | CODEX_* | CURSOR_* | CLINE_* | GEMINI_* | OPENCODE_* | PI_* | XDG_*) unset "$name" ;;
    esac
  done
  mkdir -p "$1"
  export HOME=$1
}
