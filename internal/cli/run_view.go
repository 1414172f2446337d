package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/purser-project/purser/harness"
	"github.com/purser-project/purser/internal/runner"
	"github.com/purser-project/purser/internal/term"
)

// A turnView shows a session's events as they are sealed: the model's words on stdout, and
// the rest on stderr. At a terminal it also asks for approvals.
type turnView struct {
	*app
	r       *runner.Runner
	session runner.Session
	feed    *runner.Feed
	aside   *term.Screen

	calls map[string]string // those without a result, by id
	lone  string            // the id of the last call shown, if no other was open

	streamed bool // the coming message has been shown as deltas
	midLine  bool
	asking   []string // holds to put to the user; the first is on the screen
	answers  chan string
	deaf     bool   // the terminal's input has ended
	reason   string // why the last turn ended
}

func (a *app) newTurnView(r *runner.Runner, s runner.Session) *turnView {
	return &turnView{app: a, r: r, session: s, feed: r.Feed(s, 0), aside: term.NewScreen(a.stderr), calls: map[string]string{}}
}

// resume passes over the past, and sees an unfinished turn to its end. If that is all there
// is to do and the turn has ended, it shows how.
func (v *turnView) resume(ctx context.Context, only bool) error {
	var ending []harness.Event
	for more := true; more; {
		var events []harness.Event
		var err error
		if events, more, err = v.feed.Next(ctx, 1000); err != nil {
			return err
		}
		for _, e := range events {
			switch e.Type {
			case harness.ToolUse:
				v.noteCall(e)
			case harness.ToolResult:
				delete(v.calls, payload[harness.Result](e).ID)
				ending = nil
			case harness.UserMessage:
				ending = nil
			case harness.AssistantMessage:
				if len(ending) > 0 && !cutOff(ending[len(ending)-1]) {
					ending = nil
				}
				ending = append(ending, e)
			case harness.Error, harness.Interrupt:
				ending = append(ending, e)
			case harness.Status:
				var change runner.Change
				_ = e.Decode(&change) // the runner wrote it
				v.reason = change.Reason
			}
		}
	}
	unfinished, err := v.r.Resume(ctx, v.session.ID)
	if err != nil || !unfinished && !only {
		return err
	}
	for _, e := range ending {
		if err := v.show(ctx, e); err != nil {
			return err
		}
	}
	return v.follow(ctx)
}

// follow shows events until the session has nothing more to do. A signal interrupts the turn.
func (v *turnView) follow(signalled context.Context) error {
	defer v.endLine()
	ctx, stop := context.WithoutCancel(signalled), signalled.Done()
	for away := false; ; {
		busy, err := v.r.Busy(ctx, v.session.ID)
		var events []harness.Event
		more := false
		if err == nil {
			events, more, err = v.feed.Next(ctx, 1000)
		}
		for _, e := range events {
			err = errors.Join(err, v.show(ctx, e))
		}
		wasAway := away
		if away = runner.Passing(err); away {
			if more, busy = false, true; !wasAway {
				v.say(term.Warn, "Waiting for the ledger: %s", err)
			}
		} else if err != nil {
			return err
		}
		if !more && !busy {
			return nil
		} else if more {
			continue
		}
		select {
		case <-stop:
			if stop, v.asking = nil, nil; term.Is(v.stdin) && term.Is(v.stderr) && !v.json {
				v.midLine = false
				fmt.Fprintln(v.stderr) // after the terminal's ^C
			}
			if _, err := v.r.Post(ctx, v.session.ID, runner.Post{Event: harness.Event{Type: harness.Interrupt}, Sender: localUser()}); err != nil {
				return err
			}
		case line, open := <-v.answers:
			if open {
				v.answer(ctx, line)
			} else {
				v.stopAsking()
			}
		case <-time.After(30 * time.Millisecond):
		}
	}
}

func (v *turnView) sumUp() error {
	v.say(term.Faint, "")
	v.say(term.Faint, "Sealed as session %s. Go on with: %s", v.session.ID[:8], v.command("run --resume "+v.session.ID[:8]+" MESSAGE"))
	if v.reason != "end_turn" && v.reason != "" {
		return errNo
	}
	return nil
}

// say prints a line beside the model's words.
func (v *turnView) say(tone term.Tone, format string, args ...any) {
	if v.json {
		return
	}
	v.endLine()
	v.aside.Println(v.aside.Paint(tone, term.Clean(fmt.Sprintf(format, args...))))
	_ = v.aside.Flush() // progress is not worth a failed turn
}

func (v *turnView) words(text string) {
	if text != "" {
		fmt.Fprint(v.stdout, term.Clean(text))
		v.midLine = !strings.HasSuffix(text, "\n")
	}
}

func (v *turnView) endLine() {
	if v.midLine {
		v.words("\n")
	}
}

func (v *turnView) line(text string) string {
	return term.Line(text, min(cmp.Or(v.aside.Room(4), 200), 200))
}

func (v *turnView) show(ctx context.Context, e harness.Event) error {
	if e.Type == harness.Status {
		v.status(ctx, e)
	}
	if v.json {
		return v.printJSONLine(e)
	}
	switch e.Type {
	case harness.AssistantDelta:
		v.words(payload[harness.Delta](e).Delta.Text)
		v.streamed = true
	case harness.AssistantMessage:
		if !v.streamed {
			v.words(harness.TextOf(payload[harness.Message](e).Content))
		}
		if !cutOff(e) {
			v.endLine()
		}
		v.streamed = false
	case harness.ToolUse:
		v.lone = v.noteCall(e)
		if v.say(term.Accent, "› %s", v.calls[v.lone]); len(v.calls) > 1 {
			v.lone = ""
		}
	case harness.ToolResult:
		v.result(payload[harness.Result](e))
	case harness.Error:
		p := payload[harness.Problem](e)
		v.say(term.Bad, "%s: %s", strings.ReplaceAll(p.Type, "_", " "), p.Message)
		if p.Trace != "" {
			v.say(term.Faint, "%s", strings.TrimRight(p.Trace, "\n"))
		}
	case harness.Interrupt:
		v.stopped(e)
	case harness.Artifact:
		file := payload[harness.File](e)
		where := file.URI
		if file.SHA256 != "" {
			where = "`" + v.command("artifact "+v.session.ID[:8]+" "+term.Quote(file.Name)) + "`"
		}
		v.say(term.Faint, "Artifact %s: %s", v.line(file.Name), term.Line(where, 2000))
	case harness.VaultAccess:
		access := payload[map[string]string](e)
		v.say(term.Faint, "  the secret %s is used for %s", access["vault_id"], access["purpose"])
	}
	return nil
}

func (v *turnView) noteCall(e harness.Event) (id string) {
	use := payload[harness.Call](e)
	v.calls[use.ID] = v.line(use.Name + " " + runner.Subject(use))
	return use.ID
}

// result names its call, unless only the one above it can be meant.
func (v *turnView) result(result harness.Result) {
	lines := strings.Split(strings.TrimSpace(harness.TextOf(result.Content)), "\n")
	text := lines[len(lines)-1]
	if len(lines) > 1 {
		text = fmt.Sprintf("%s, ending: %s", term.Count(len(lines), "line"), text)
	}
	tone, mark := term.Faint, "✓"
	if result.IsError {
		tone, mark = term.Bad, "✗"
	}
	if call := v.calls[result.ID]; call != "" && result.ID != v.lone {
		v.say(tone, "  %s %s", mark, call)
		mark = " "
	}
	if delete(v.calls, result.ID); text != "" || mark != " " {
		v.say(tone, "  %s %s", mark, v.line(text))
	}
}

func (v *turnView) stopped(e harness.Event) {
	stop := payload[struct {
		Reason   string `json:"reason"`
		Metadata struct {
			Limit int64 `json:"limit"`
		} `json:"metadata"`
	}](e)
	switch noun := strings.TrimPrefix(stop.Reason, "max_"); {
	case stop.Metadata.Limit == 0:
		v.say(term.Warn, "Stopped (%s).", stop.Reason)
	case noun == "steps" || noun == "tokens":
		v.say(term.Warn, "Stopped: the turn reached the agent's limits.%s of %d.", noun, stop.Metadata.Limit)
	default:
		v.say(term.Warn, "Stopped: a turn may have %d %s.", stop.Metadata.Limit, noun)
	}
}

// cutOff reports whether an event is a part of a reply that the next message continues.
func cutOff(e harness.Event) bool {
	return e.Type == harness.AssistantMessage && slices.Contains([]string{"max_tokens", "pause_turn"}, payload[harness.Message](e).StopReason)
}

// payload reads what the runner has checked before sealing it.
func payload[T any](e harness.Event) (out T) {
	_ = e.Decode(&out)
	return out
}

func (v *turnView) status(ctx context.Context, e harness.Event) {
	change := payload[runner.Change](e)
	if len(v.asking) > 0 {
		fmt.Fprintln(v.stderr, "answered elsewhere")
	}
	v.reason, v.streamed, v.asking = change.Reason, false, nil
	if change.Reason == "worker_lost" {
		v.say(term.Faint, "Going on from where the turn was cut off.")
	} else if change.Message != "" {
		v.say(term.Warn, "%s; trying again.", strings.TrimSuffix(change.Message, "."))
	}
	if term.Is(v.stdin) && term.Is(v.stderr) && !v.deaf {
		v.asking = slices.Clone(change.Holds)
		v.ask(ctx)
	} else {
		v.nameHolds(change.Holds)
	}
}
