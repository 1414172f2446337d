package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/attest"
)

// sealActions seals the lines of standard input, as many at once as have arrived.
func (a *app) sealActions(ctx context.Context, f *actionFlags, seal actionSealer) error {
	const most = 256 // which keeps the ledger's lock short
	var (
		actions []api.Action
		lines   []int
		last    string
	)
	atLine := func(line int, err error) error { return fmt.Errorf("line %d: %w", line, err) }
	flush := func() error {
		if len(actions) == 0 {
			return nil
		} else if actions[0].Confirms == api.Previous && last != "" {
			actions[0].Confirms = last
		}
		receipts, err := seal(ctx, actions)
		if at := blamed(err); at >= 0 && at < len(actions) {
			if err = atLine(lines[at], err); at == 0 {
				return err
			}
			receipts, earlier := seal(ctx, actions[:at])
			return errors.Join(earlier, a.printActionReceipts(receipts, lines...), err)
		} else if err != nil {
			return err
		}
		err = a.printActionReceipts(receipts, lines...)
		last, actions, lines = receipts[len(receipts)-1].ID, actions[:0], lines[:0]
		return err
	}
	input, more := bufio.NewScanner(a.stdin), false
	input.Buffer(make([]byte, 1<<20), maxPayload)
	input.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		n, line, err := bufio.ScanLines(data, atEOF)
		more = bytes.IndexByte(data[n:], '\n') >= 0
		return n, line, err
	})
	for line := 1; input.Scan(); line++ {
		if text := bytes.TrimSpace(bytes.TrimPrefix(input.Bytes(), []byte("\uFEFF"))); len(text) > 0 {
			var in api.Action
			err := json.Unmarshal(text, &in, json.RejectUnknownMembers(true))
			if in.Confirms == "" { // a child takes these from its parent
				in.Action, in.Operator, in.Developer = cmp.Or(in.Action, f.Action.Action), cmp.Or(in.Operator, f.Operator), cmp.Or(in.Developer, f.Developer)
			}
			if err == nil {
				in, err = attest.Digested(in)
			}
			if err == nil && in.Human {
				err = attest.ErrNoPerson
			}
			if err != nil {
				return cmp.Or(flush(), atLine(line, err))
			}
			actions, lines = append(actions, in), append(lines, line)
		}
		if !more || len(actions) == most {
			if err := flush(); err != nil {
				return err
			}
		}
	}
	if errors.Is(input.Err(), bufio.ErrTooLong) {
		return errors.New("a line has over 64 MiB")
	}
	return input.Err()
}

// blamed returns the place of the statement that an error refuses, or -1.
func blamed(err error) int {
	if invalid, ok := errors.AsType[*attest.InvalidError](err); ok {
		return invalid.Index
	} else if problem, ok := errors.AsType[*api.Problem](err); ok && problem.Spec != nil {
		return *problem.Spec
	}
	return -1
}
