package client

import (
	"context"
	"errors"
	"slices"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/ledger"
)

var errMisfit = errors.New("its answer does not fit the request")

// Append is [ledger.Ledger.Append] on the server, which names the sender. The specs
// leave as they are, so they must be clean. A register's name, often a path, goes as a digest.
func (c *Client) Append(ctx context.Context, writes ...ledger.Write) (results []ledger.Result, err error) {
	batch := api.Batch{Machine: c.machine, Writes: make([]api.Write, len(writes))}
	for i, w := range writes {
		wire := api.Write{Agent: w.Agent, Session: w.Session, Origin: w.Origin, Dir: w.Dir, Fresh: w.Fresh}
		if wire.Specs, err = api.EncodeSpecs(w.Specs); err != nil {
			return nil, &ledger.RefusedError{Write: i, Spec: -1, Err: err}
		}
		for _, swap := range w.Swaps {
			position := api.Position{Name: agent.Digest(swap.Name), Value: swap.Value}
			if swap.Version != ledger.AnyVersion {
				position.Version = &swap.Version
			}
			wire.Positions = append(wire.Positions, position)
		}
		batch.Writes[i] = wire
	}
	var answer api.BatchResult
	if err := c.Post(ctx, "/v1/writes", batch, &answer); err != nil {
		return nil, err
	} else if len(answer.Results) != len(writes) {
		return nil, c.away(errMisfit)
	}
	for i, wire := range answer.Results {
		if !wire.Conflict && len(wire.Receipts) != len(writes[i].Specs) {
			return nil, c.away(errMisfit)
		}
		result := ledger.Result{Conflict: wire.Conflict, Sealed: wire.Sealed, Added: wire.Added}
		for _, receipt := range wire.Receipts {
			result.Receipts = append(result.Receipts, ledger.Receipt(receipt))
		}
		results = append(results, result)
	}
	return results, nil
}

// Values is [ledger.Ledger.Values], among the registers of this person and machine.
func (c *Client) Values(ctx context.Context, _ string, names []string) ([][]byte, error) {
	digests := make([]string, len(names))
	for i, name := range names {
		digests[i] = agent.Digest(name)
	}
	stored := map[string][]byte{}
	for part := range slices.Chunk(slices.Compact(slices.Sorted(slices.Values(digests))), api.MaxSpecs) {
		var answer api.Positions
		if err := c.Post(ctx, "/v1/positions", api.PositionQuery{Machine: c.machine, Names: part}, &answer); err != nil {
			return nil, err
		} else if len(answer.Values) != len(part) {
			return nil, c.away(errMisfit)
		}
		for i, value := range answer.Values {
			if len(value) > 0 {
				stored[part[i]] = value
			}
		}
	}
	values := make([][]byte, len(names))
	for i, digest := range digests {
		values[i] = stored[digest]
	}
	return values, nil
}
