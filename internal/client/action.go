package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"

	"github.com/purser-project/purser/internal/api"
)

// SealActions seals statements, all or none. Each gets a key if it has none, as the
// request may be sent again.
func (c *Client) SealActions(ctx context.Context, request api.ActionRequest) ([]api.ActionReceipt, error) {
	request.Actions = slices.Clone(request.Actions)
	for i := range request.Actions {
		request.Actions[i].Key = cmp.Or(request.Actions[i].Key, rand.Text())
	}
	var answer api.ActionReceipts
	if err := c.Post(ctx, "/v1/actions", request, &answer); err != nil {
		return nil, err
	} else if len(answer.Receipts) != len(request.Actions) {
		return nil, c.away(errMisfit)
	}
	return answer.Receipts, nil
}
