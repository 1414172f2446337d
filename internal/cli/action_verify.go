package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/purser-project/purser/internal/hint"
	"github.com/purser-project/purser/internal/term"
	"github.com/purser-project/purser/internal/verify/actions"
)

func (a *app) actionVerifyCommand() *cobra.Command {
	var store bool
	var pins []string
	cmd := &cobra.Command{
		Use:   "verify FILE",
		Short: "Check action capsules from anyone",
		Long: `Check an Agent Action Capsule of format 4, and its envelope if it has one. It needs
no ledger and no network. FILE may be - for stdin.

With --store, FILE is many capsules, and their links are checked too: JSON Lines, a JSON
list, {"ledger": [...]}, a folder of such files, or capsule-emit's ledger folder.`,
		Example: "  purser action verify capsule.json --payload order.json\n  purser action verify --store ledger.jsonl --key alice.pub",
		Args:    takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			options, err := a.actionVerifyOptions(cmd, args[0], pins)
			if err != nil {
				return err
			} else if store {
				return a.verifyActionStore(args[0], options)
			}
			return a.verifyAction(args[0], options)
		},
	}
	cmd.Flags().BoolVar(&store, "store", false, "check many capsules, and the links between them")
	cmd.Flags().StringArrayVar(&pins, "key", nil, "require a signature by this public `KEY`: 64 hex digits, or a file that holds them (repeatable)")
	cmd.Flags().String("payload", "", "require the digest of this `FILE`, or JSON text, as the input, the request or the received bytes")
	cmd.Flags().String("output", "", "require the digest of this `FILE`, or JSON text, as the output or the response")
	return cmd
}

func (a *app) actionVerifyOptions(cmd *cobra.Command, file string, pins []string) (o actions.Options, err error) {
	for _, pin := range pins {
		key, err := readPublicKey(pin)
		if err != nil {
			return o, fmt.Errorf("--key: %w", err)
		}
		o.Keys = append(o.Keys, key)
	}
	stdinTaken := file == "-"
	read := func(name string) []byte {
		flag := cmd.Flag(name)
		if !flag.Changed || err != nil { // an empty name is an error: an unset variable must not skip the check
			return nil
		}
		path := flag.Value.String()
		if strings.IndexAny(strings.TrimSpace(path), `{["`) == 0 && json.Valid([]byte(path)) { // as `action seal` takes it
			return []byte(path)
		} else if path == "-" && stdinTaken {
			err = errors.New("only one file can be - for stdin")
			return nil
		}
		stdinTaken = stdinTaken || path == "-"
		var data []byte
		if data, err = actions.ReadFile(path, a.stdin); err != nil {
			err = fmt.Errorf("--%s: %w", name, err)
		}
		return append([]byte{}, data...)
	}
	o.Payload, o.Output = read("payload"), read("output")
	return o, err
}

func (a *app) verifyAction(path string, options actions.Options) error {
	const many = "for many capsules, add --store"
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return hint.Wrap(fmt.Errorf("%s is a folder", path), many)
	}
	data, err := actions.ReadFile(path, a.stdin)
	if err != nil && len(path) == 64 && strings.Trim(path, "0123456789abcdef") == "" {
		return hint.Wrap(err, "this checks a file, not an id; `purser export --format aac` writes the ledger's statements to one")
	} else if err != nil {
		return err
	}
	r := actions.Verify(data, options)
	if r.ID == nil && actions.IsStore(data) {
		return hint.Wrap(fmt.Errorf("%s is a store, not one capsule", path), many)
	}
	if a.json {
		return verdictOf(r.OK, a.printJSON(r))
	}
	for _, f := range r.Findings {
		a.printActionFinding("", f)
	}
	if !r.OK {
		fmt.Fprintln(a.stdout, "The action capsule is NOT valid.")
		return errNo
	}
	fmt.Fprintf(a.stdout, "Verified action capsule %s.\nEffect: %s.\n", *r.ID, strings.ReplaceAll(r.Derived.EffectMode, "_", " "))
	a.printActionProof([]actions.Result{r}, options)
	return nil
}

func (a *app) verifyActionStore(path string, options actions.Options) error {
	defer debug.SetGCPercent(debug.SetGCPercent(400)) // nearly all that is allocated lasts to the end
	store, err := actions.ReadStore(path, a.stdin)
	if err != nil {
		return err
	}
	report := store.Verify(options)
	if a.json {
		return verdictOf(report.OK, a.printJSON(report))
	}
	const most = 50
	var failed, shown, notes int
	for i, r := range report.Results {
		if !r.OK {
			failed++
		}
		for _, f := range r.Findings {
			if f.Severity == "info" || shown == most {
				notes++
				continue
			}
			shown++
			a.printActionFinding(report.Place(i)+": ", f)
		}
	}
	for _, f := range report.Findings {
		a.printActionFinding("", f)
	}
	all := term.Count(len(report.Results), "action capsule")
	if report.OK {
		fmt.Fprintf(a.stdout, "Verified %s and the links between them.\n", all)
		a.printActionProof(report.Results, options)
		fmt.Fprintln(a.stdout, "Not proved: that none was left out or moved.")
	} else {
		fmt.Fprintf(a.stdout, "The store is NOT valid: %d of %s failed.\n", failed, all)
	}
	if report.Skipped > 0 {
		fmt.Fprintf(a.stdout, "Not checked: %s.\n", term.Count(report.Skipped, "bookkeeping line"))
	}
	if notes > 0 {
		fmt.Fprintf(a.stdout, "--json lists %s.\n", term.Count(notes, "more finding"))
	}
	return verdictOf(report.OK, nil)
}

func verdictOf(ok bool, err error) error {
	if err == nil && !ok {
		return errNo
	}
	return err
}

func (a *app) printActionFinding(place string, f actions.Finding) {
	fmt.Fprintln(a.stdout, term.Line(fmt.Sprintf("%s%s: %s (%s)", place, f.Severity, f.Detail, f.Code), 1000))
}

// printActionProof tells who signed valid capsules, and what was disclosed of them.
func (a *app) printActionProof(results []actions.Result, options actions.Options) {
	signed := map[string]int{}
	var signers []string
	for _, r := range results {
		if signed[r.Signer]++; signed[r.Signer] == 1 && r.Signer != "" {
			signers = append(signers, r.Signer)
		}
		for _, member := range slices.Compact(r.Disclosed) {
			fmt.Fprintf(a.stdout, "What was disclosed matches the %s of %.16s.\n", member, *r.ID)
		}
	}
	for i, key := range signers {
		if i == 5 {
			fmt.Fprintf(a.stdout, "Others are signed by %s.\n", term.Count(len(signers)-i, "more key"))
			break
		}
		fmt.Fprintf(a.stdout, "Signed by %s: %s.\n", key, term.Count(signed[key], "capsule"))
	}
	if n := signed[""]; n > 0 {
		fmt.Fprintf(a.stdout, "Not signed: %s, which anyone could have written.\n", term.Count(n, "capsule"))
	}
	if len(signers) > 0 && len(options.Keys) == 0 {
		fmt.Fprintln(a.stdout, "Not proved: whose key that is. Give the one that you trust with --key.")
	}
}
