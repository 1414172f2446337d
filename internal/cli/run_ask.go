package cli

import (
	"bufio"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/purser-project/purser/internal/gate"
	"github.com/purser-project/purser/internal/term"
)

// These put held calls to the person at the terminal.

func (v *turnView) ask(ctx context.Context) {
	for ; len(v.asking) > 0; v.asking = v.asking[1:] {
		if h, err := v.r.Gate().Hold(ctx, v.asking[0]); err == nil && h.State == gate.Waiting {
			v.endLine()
			fmt.Fprintln(v.stderr)
			printHold(v.stderr, h)
			v.listen()
			fmt.Fprint(v.stderr, "\nApprove it? [y/N, or say why not] ")
			return
		}
	}
}

// listen reads the terminal from now on. What was typed before the question is no answer to it.
func (v *turnView) listen() {
	if v.answers == nil {
		answers := make(chan string)
		v.answers = answers
		go func() {
			defer close(answers)
			for lines := bufio.NewScanner(v.stdin); lines.Scan(); {
				answers <- strings.TrimSpace(lines.Text())
			}
		}()
	}
	for {
		select {
		case _, open := <-v.answers:
			if !open {
				return
			}
		case <-time.After(50 * time.Millisecond):
			return
		}
	}
}

func (v *turnView) answer(ctx context.Context, line string) {
	if len(v.asking) == 0 {
		return
	}
	answer := gate.Answer{By: localUser()}
	switch strings.ToLower(line) {
	case "y", "yes":
		answer.Approve = true
	case "", "n", "no":
	default:
		answer.Note = line
	}
	if _, err := v.r.Gate().Answer(ctx, v.asking[0], answer); err != nil {
		v.warn(err)
	}
	v.asking = nil // the turn wakes, and names any hold that still waits
}

// stopAsking leaves the answers to other commands, after Ctrl-D.
func (v *turnView) stopAsking() {
	if len(v.asking) > 0 {
		fmt.Fprintln(v.stderr)
		v.nameHolds(v.asking)
	}
	v.asking, v.answers, v.deaf = nil, nil, true
}

func (v *turnView) nameHolds(ids []string) {
	for _, id := range ids {
		v.say(term.Warn, "  held for a person: `%s` or `%s`", v.command("approve "+id), v.command("reject "+id))
	}
}
