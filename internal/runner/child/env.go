package child

import (
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

func (f *Finder) getenv(name string) string {
	for _, pair := range slices.Backward(f.Env) {
		if key, value, _ := strings.Cut(pair, "="); key == name || runtime.GOOS == "windows" && strings.EqualFold(key, name) {
			return value
		}
	}
	return ""
}

// environment is purser's without what opens the ledger or the vault. The rest stays, since
// nobody can list the variables that frameworks and their models read.
func (f *Finder) environment() (env []string, err error) {
	secret := func(string) bool { return false }
	if f.Secret != nil {
		if secret, err = f.Secret(); err != nil {
			return nil, err
		}
	}
	for _, pair := range f.Env {
		name, value, _ := strings.Cut(pair, "=")
		switch upper := strings.ToUpper(name); {
		case strings.HasPrefix(upper, "PURSER_"), strings.HasPrefix(upper, "PG") && !strings.HasPrefix(upper, "PGVECTOR"), secret(value):
		case upper == "PYTHONPATH": // the harness starts in another folder
			env = append(env, name+"="+strings.Join(absolute(value), string(filepath.ListSeparator)))
		default:
			env = append(env, pair)
		}
	}
	return env, nil
}

// absolute splits a list of folders. It drops empty entries, which a shell leaves by accident.
func absolute(list string) (dirs []string) {
	for _, dir := range filepath.SplitList(list) {
		if path, err := filepath.Abs(dir); err == nil && dir != "" {
			dirs = append(dirs, path)
		}
	}
	return dirs
}
