package install

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/settings"
)

// A receipt keeps what the settings alone cannot tell about the time before our
// hooks. Without it an uninstall still removes them all, but may leave an empty
// file or folder behind.
type receipt struct {
	path    string
	Patches map[string]settings.Patch `json:"patches,omitempty"` // by file
	Folders []string                  `json:"folders,omitempty"` // that we made
}

func receiptPath(home string, a agent.Hooker) string {
	return filepath.Join(home, "installed", a.Info().Name+".json")
}

// receiptOf reads the receipt from the home that the installed hooks name.
func (in Installer) receiptOf(a agent.Hooker, installed *agent.Hooks) receipt {
	home := in.Home
	if installed != nil {
		home = installed.Home
	}
	var r receipt
	path := receiptPath(home, a)
	if content, err := settings.Read(path); err != nil || agent.Unmarshal(content, &r) != nil {
		r = receipt{}
	}
	r.path = path
	return r
}

// removal plans the edits that lead back to the files as they were without us.
func (r receipt) removal(a agent.Hooker, m agent.Machine) (agent.Plan, error) {
	plan, err := a.Uninstall(m)
	for i, edit := range plan.Edits {
		if patch, ok := r.Patches[edit.Path]; ok {
			plan.Edits[i].After = patch.Apply(edit.After)
		}
	}
	return plan, err
}

// applyWithReceipt carries out a plan, and replaces the receipt old with one at path.
func (in Installer) applyWithReceipt(a agent.Hooker, old receipt, plan agent.Plan, path string) error {
	// Hooks that could not write to their home would record nothing.
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return fmt.Errorf("making purser's home: %w", err)
	}
	back, err := old.removal(a, in.Machine)
	if err != nil {
		return err
	}
	r := receipt{Patches: map[string]settings.Patch{}, Folders: old.Folders}
	originals := map[string][]byte{}
	for _, edit := range plan.Edits {
		originals[edit.Path] = edit.Before
		r.Folders = append(r.Folders, missingFolders(filepath.Dir(edit.Path))...)
	}
	for _, edit := range back.Edits {
		originals[edit.Path] = edit.After
	}
	slices.Sort(r.Folders)
	r.Folders = slices.Compact(r.Folders)

	// A file that this plan frees of our last entry is restored now.
	for i, edit := range plan.Edits {
		if patch, ok := old.Patches[edit.Path]; ok {
			plan.Edits[i].After = patch.Apply(edit.After)
		}
	}
	if err := settings.Apply(plan); err != nil {
		return err
	}
	if back, err = a.Uninstall(in.Machine); err != nil {
		return err
	}
	for _, edit := range back.Edits {
		if original, ok := originals[edit.Path]; ok && !settings.Same(edit.After, original) {
			r.Patches[edit.Path] = settings.NewPatch(edit.After, original)
		}
	}
	if err := settings.Write(path, agent.Raw(r), false); err != nil {
		return fmt.Errorf("the hooks are installed, but purser's home cannot be written: %w", err)
	}
	if !samePath(old.path, path) {
		old.discard()
	}
	return nil
}

func missingFolders(dir string) []string {
	var missing []string
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		missing = append(missing, dir)
	}
	return missing
}

// removeFolders removes the folders that we made, unless they have come into use.
func (r receipt) removeFolders() {
	for _, dir := range slices.Backward(r.Folders) { // a folder sorts before its children
		if info, err := os.Lstat(dir); err == nil && info.IsDir() {
			_ = os.Remove(dir) // fails unless it is empty
		}
	}
}

// discard removes the receipt. One that stays behind fits no later content.
func (r receipt) discard() { _ = os.Remove(r.path) }
