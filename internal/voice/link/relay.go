package link

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/purser-project/purser/internal/agent"
)

// relayTime is the longest that a hook keeps the agent waiting.
const relayTime = 1500 * time.Millisecond

// ReadDoor reads the file that [Link.Open] wrote.
func ReadDoor(path string) (d Door, err error) {
	data, err := os.ReadFile(path)
	if err == nil {
		err = agent.Unmarshal(data, &d)
	}
	return d, err
}

// Relay hands a hook's payload over and prints the answer, or gives up soon and prints nothing.
func (d Door) Relay(ctx context.Context, payload io.Reader, stdout io.Writer) {
	ctx, cancel := context.WithTimeout(ctx, relayTime)
	defer cancel()
	answered := make(chan []byte, 1)
	go func() { // reading the payload may never end
		var answer []byte
		if body, err := io.ReadAll(io.LimitReader(payload, maxEvent+1)); err == nil {
			answer, _ = d.Post(ctx, "/event", body)
		}
		answered <- answer
	}()
	select {
	case answer := <-answered:
		_, _ = stdout.Write(answer)
	case <-ctx.Done():
	}
}

// Post makes one call, never through a proxy and never twice.
func (d Door) Post(ctx context.Context, path string, body []byte) ([]byte, error) {
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, d.URL+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	r.Header.Set("Authorization", "Bearer "+d.Token)
	reply, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(r)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close()
	if reply.StatusCode >= http.StatusMultipleChoices {
		return nil, fmt.Errorf("purser talk answered %s", reply.Status)
	}
	answer, err := io.ReadAll(reply.Body)
	if err != nil {
		return nil, err
	}
	return answer, nil
}
