package cli

import (
	"context"
	"fmt"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/attest"
	"github.com/purser-project/purser/internal/client"
	"github.com/purser-project/purser/internal/config"
	"github.com/purser-project/purser/internal/ledger"
	"github.com/purser-project/purser/internal/term"
)

func (a *app) actionTrailCommand() *cobra.Command {
	var disclose bool
	cmd := &cobra.Command{
		Use:     "trail ID",
		Short:   "Draw the tree of statements that one is in",
		Example: "  purser action trail \"$id\"\n  purser action trail \"$id\" --json",
		Args:    takes(1, 1),
		RunE: func(cmd *cobra.Command, ids []string) error {
			if disclose {
				return a.printRequest(cmd.Context(), ids[0])
			}
			trail, err := a.trail(cmd.Context(), ids[0])
			if err != nil {
				return err
			} else if a.json {
				return a.printJSON(trail)
			}
			screen := term.NewScreen(a.stdout)
			drawTrail(screen, trail, strings.ToLower(ids[0]))
			if trail.More > 0 {
				screen.Println(fmt.Sprintf("%d more are not shown.", trail.More))
			}
			return screen.Flush()
		},
	}
	cmd.Flags().BoolVar(&disclose, "request", false, "print the payload behind the request digest of a call that the gate judged")
	return cmd
}

func (a *app) trail(ctx context.Context, id string) (trail api.Statements, err error) {
	err = a.either(func(_ *config.Config, c *client.Client) error {
		return c.Get(ctx, "/v1/actions/trail", url.Values{"id": {id}, "limit": {"10000"}}, &trail)
	}, func() error {
		return a.read(ctx, func(_ *config.Config, r *ledger.Reader) (err error) {
			trail.Statements, err = attest.Trail(r, id, "")
			return err
		})
	})
	return trail, err
}

func (a *app) printRequest(ctx context.Context, id string) error {
	return a.read(ctx, func(_ *config.Config, r *ledger.Reader) error {
		payload, err := attest.Disclose(r, id)
		if err == nil {
			_, err = fmt.Fprintf(a.stdout, "%s\n", escapeControls(payload))
		}
		return err
	})
}

// maxRail is the depth past which a trail is indented no further.
const maxRail = 12

func drawTrail(screen *term.Screen, trail api.Statements, asked string) {
	youngest := map[string]string{}
	for _, s := range trail.Statements {
		youngest[s.Parent] = s.ID
	}
	var rails []string // for each ancestor below the root, whether its line goes on
	for _, s := range trail.Statements {
		lead, margin := "", ""
		if s.Depth > 0 {
			branch, rail := "├─ ", "│  "
			if youngest[s.Parent] == s.ID {
				branch, rail = "└─ ", "   "
			}
			rails = append(rails[:min(s.Depth-1, len(rails))], rail)
			margin = strings.Join(rails[:min(len(rails)-1, maxRail)], "")
			lead, margin = margin+branch, margin+rail
		}
		if _, parent := youngest[s.ID]; parent {
			margin += "│ "
		} else {
			margin += "  "
		}
		head := screen.Paint(term.Strong, term.Line(strings.TrimPrefix(s.Action+": ", ": ")+s.State, 200))
		about := term.Command(fmt.Sprintf("%s/%s #%d", s.Agent, s.Session, s.Sequence), 200)
		if s.Capsule != nil {
			about = s.At.Local().Format("2006-01-02 15:04:05") + ", " + about
		}
		if s.Relation != "" {
			head += screen.Paint(term.Faint, " ("+term.Line(s.Relation, 40)+")")
		}
		if s.Depth > maxRail {
			about += fmt.Sprintf(", depth %d", s.Depth)
		}
		tone := term.Faint
		if s.ID == asked {
			tone = term.Accent
		}
		screen.Println(lead, head)
		screen.Println(margin, screen.Paint(tone, term.Line(s.ID, 64)))
		screen.Println(margin, screen.Paint(term.Faint, about))
	}
}
