package cli

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/purser-project/purser/internal/agent/all"
	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/client"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/export"
	"github.com/purser-project/purser/internal/gate"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/search"
	"github.com/purser-project/purser/internal/term"
)

// completionPatience is how long a shell waits for a ledger or a server.
const completionPatience = 2 * time.Second

// maxOffers keeps a shell quick on a large ledger. Sessions come newest first.
const maxOffers = 100

// An offer is a word that a shell may complete to.
type offer struct{ word, about string }

// A lister finds offers, given what is typed so far. It creates nothing, and after an error
// offers what it has.
type lister func(ctx context.Context, typed string) []offer

// addCompletions teaches the shell the arguments and the flags' values of each command.
func (a *app) addCompletions(root *cobra.Command) {
	policies := orFiles(words("default", "strict"))
	// A key is a command, with a flag or with nothing for its arguments.
	for key, complete := range map[string]cobra.CompletionFunc{
		"show":               first(only(a.offerSessions)),
		"verify":             first(orFiles(a.offerSessions)),
		"export":             only(a.offerSessions),
		"erase":              first(only(a.offerSessions)),
		"artifact":           first(only(a.offerSessions)),
		"search --session":   only(a.offerSessions),
		"run --resume":       only(a.offerSessions),
		"approvals":          first(only(a.offerHolds)),
		"approve":            first(only(a.offerHolds)),
		"reject":             first(only(a.offerHolds)),
		"hook":               first(completeHookers),
		"record --agent":     only(offerAdapters),
		"sessions --agent":   only(a.offerAgents),
		"search --agent":     only(a.offerAgents),
		"audit --agent":      only(a.offerAgents),
		"export --agent":     only(a.offerAgents),
		"run --harness":      only(a.offerHarnesses),
		"harness test":       first(orFiles(a.offerHarnesses)),
		"vault set":          first(only(a.offerSecrets)),
		"vault remove":       first(only(a.offerSecrets)),
		"export --format":    only(words(export.Formats()...)),
		"search --kind":      only(words(search.Kinds()...)),
		"action open --only": only(words("held", "dispatched")),
		"check --policy":     policies,
		"audit --policy":     policies,

		"policy show --policy": policies,
		"token create --role":  only(words(api.Agent, api.Viewer, api.Approver, api.Admin)),
	} {
		path, flag, isFlag := strings.Cut(key, " --")
		cmd, _, _ := root.Find(strings.Fields(path))
		if isFlag {
			_ = cmd.RegisterFlagCompletionFunc(flag, complete) // a test asks for each
		} else {
			cmd.ValidArgsFunction = complete
		}
	}
}

// only completes to a lister's words.
func only(list lister) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) (found []cobra.Completion, _ cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), completionPatience)
		defer cancel()
		for _, o := range list(ctx, typed) {
			if strings.HasPrefix(o.word, typed) && isPlainWord(o.word) && len(found) < maxOffers {
				found = append(found, strings.TrimSpace(cobra.CompletionWithDesc(o.word, term.Line(o.about, 70))))
			}
		}
		return found, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}

// isPlainWord reports that no shell would read anything into a word. Agents choose their sessions' ids.
func isPlainWord(word string) bool {
	return word != "" && word[0] != '-' && strings.Trim(word, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./+@") == ""
}

// orFiles is [only], but leaves it to the shell's file names where one of those fits, or no word does.
func orFiles(list lister) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if files, _ := filepath.Glob(typed + "*"); typed != "" && len(files) > 0 {
			return nil, cobra.ShellCompDirectiveDefault
		}
		found, directive := only(list)(cmd, args, typed)
		return found, directive &^ cobra.ShellCompDirectiveNoFileComp
	}
}

// first completes a command's first argument, and no other.
func first(complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return complete(cmd, args, typed)
	}
}

func words[T ~string](list ...T) lister {
	return func(context.Context, string) (offers []offer) {
		for _, word := range list {
			offers = append(offers, offer{word: string(word)})
		}
		return offers
	}
}

func (a *app) offerSessions(ctx context.Context, typed string) (offers []offer) {
	_ = a.view(ctx, func(_ *config.Config, r ledger.Source) error {
		chains, err := r.Sessions(ledger.Filter{})
		if len(chains) > 0 {
			offers = append(offers, offer{"last", chains[0].Agent + ": " + chains[0].Title})
		}
		short := newShortNames(chains)
		for _, c := range chains {
			for _, name := range []string{short.of(c), c.Session, c.Agent + "/" + c.Session} {
				if strings.HasPrefix(name, typed) {
					offers = append(offers, offer{name, c.Agent + ": " + c.Title})
					break
				}
			}
		}
		return err
	})
	return offers
}

func offerAdapters(context.Context, string) (offers []offer) {
	for _, adapter := range all.Adapters() {
		offers = append(offers, offer{adapter.Info().Name, adapter.Info().Title})
	}
	return offers
}

// offerAgents adds the ledger's own agents, such as an SDK's, to those with an adapter.
func (a *app) offerAgents(ctx context.Context, typed string) []offer {
	offers := offerAdapters(ctx, typed)
	_ = a.view(ctx, func(_ *config.Config, r ledger.Source) error {
		chains, err := r.Sessions(ledger.Filter{})
		for _, c := range chains {
			if len(offers) < 10*maxOffers && !slices.ContainsFunc(offers, func(o offer) bool { return o.word == c.Agent }) {
				offers = append(offers, offer{word: c.Agent})
			}
		}
		return err
	})
	return offers
}

func (a *app) offerHolds(ctx context.Context, _ string) (offers []offer) {
	var holds []*gate.Hold
	_ = a.either(func(cfg *config.Config, c *client.Client) (err error) {
		holds, err = (&gate.Client{Config: cfg, Server: c}).Waiting(ctx)
		return err
	}, func() error {
		return a.read(ctx, func(_ *config.Config, r *ledger.Reader) (err error) {
			holds, err = gate.Glance(r, time.Now())
			return err
		})
	})
	for _, h := range holds {
		offers = append(offers, offer{h.ID, h.Agent})
	}
	return offers
}

// offerHarnesses starts no program, and so leaves out Python's.
func (a *app) offerHarnesses(ctx context.Context, typed string) []offer {
	cfg, err := a.config()
	if err != nil {
		return nil
	}
	return words(newFinder(cfg).Names()...)(ctx, typed)
}

func (a *app) offerSecrets(context.Context, string) (offers []offer) {
	_, secrets, _ := a.loadVault()
	for _, s := range secrets {
		offers = append(offers, offer{s.Name, strings.Join(s.Hosts, ", ")})
	}
	return offers
}
