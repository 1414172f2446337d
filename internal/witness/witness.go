// Package witness has a log's checkpoint cosigned by the C2SP tlog-witness protocol.
//
// A witness remembers the last checkpoint that it cosigned, and cosigns another only
// with proof that it extends that one. It is sent the log's name, size and hashes,
// and nothing of any capsule.
package witness

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/purser-project/purser/internal/hint"
)

const (
	patience  = 15 * time.Second
	maxAnswer = 16 << 10
	// maxTries allows for other machines that show the same log to the witness meanwhile.
	maxTries = 4
)

// ErrRefused reports that a witness has seen a history which the log does not extend.
var ErrRefused = errors.New("it refuses the log")

// A Head is a log's signed checkpoint, with the hashes that prove it.
type Head struct {
	Note   string
	Size   int64
	Hashes tlog.HashReader
}

// A Witness is the address at which one takes checkpoints.
type Witness struct{ url *url.URL }

// Parse reads a witness's address, with or without its last element, add-checkpoint.
func Parse(address string) (Witness, error) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return Witness{}, errors.New("a witness's address has the form https://HOST/PATH")
	}
	u.Path, u.RawPath = strings.TrimSuffix(strings.TrimRight(u.Path, "/"), "/add-checkpoint"), ""
	return Witness{u}, nil
}

// String returns the address without any password.
func (w Witness) String() string { return w.url.Redacted() }

// Cosign returns the witness's signature lines for a head. It checks only their form.
// known is the size that the witness is thought to have seen; a wrong guess costs a request.
func (w Witness) Cosign(ctx context.Context, head Head, known int64) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for range maxTries {
		request, err := head.request(known)
		if err != nil {
			return "", err
		}
		status, answer, err := w.post(ctx, request)
		if err != nil {
			return "", err
		}
		switch status {
		case http.StatusOK:
			return signatures(head.Note, answer)
		case http.StatusConflict:
			seen, err := strconv.ParseInt(strings.TrimSpace(answer), 10, 64)
			switch {
			case err != nil || seen < 0 || seen == known: // the sizes agree, so the roots do not
				return "", fmt.Errorf("%w: it has cosigned another history", ErrRefused)
			case seen > head.Size:
				return "", hint.Wrap(fmt.Errorf("%w: it has cosigned %d leaves, and this log has only %d", ErrRefused, seen, head.Size),
					"unless another machine has just added to the ledger, it was rolled back")
			}
			known = seen
		case http.StatusUnprocessableEntity:
			return "", fmt.Errorf("%w: it has cosigned another history of the first %d leaves", ErrRefused, known)
		case http.StatusForbidden, http.StatusNotFound:
			return "", hint.Wrap(fmt.Errorf("it does not know this log, or is no witness (HTTP %d)", status),
				"give its operator the key that `purser checkpoint --log-key` prints")
		default:
			return "", fmt.Errorf("it answered HTTP %d: %.100q", status, strings.TrimSpace(answer))
		}
	}
	return "", errors.New("the size that it has seen keeps changing; try again")
}

func (h Head) request(old int64) (string, error) {
	var text strings.Builder
	fmt.Fprintf(&text, "old %d\n", old)
	if 0 < old && old < h.Size {
		proof, err := tlog.ProveTree(h.Size, old, h.Hashes)
		if err != nil {
			return "", err
		}
		for _, hash := range proof {
			fmt.Fprintln(&text, hash)
		}
	}
	return text.String() + "\n" + h.Note, nil
}

func (w Witness) post(ctx context.Context, body string) (status int, answer string, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.url.JoinPath("add-checkpoint").String(), strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	// Only an address that the user named hears of the log.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if errors.Is(err, context.DeadlineExceeded) {
		return 0, "", fmt.Errorf("it did not answer within %s", patience)
	} else if err != nil {
		return 0, "", fmt.Errorf("it cannot be reached: %w", errors.Unwrap(err))
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer+1))
	if len(data) > maxAnswer && response.StatusCode == http.StatusOK {
		err = fmt.Errorf("its answer has more than %d KiB", maxAnswer>>10)
	}
	return response.StatusCode, string(data), err
}

// signatures returns an answer if it is signature lines by others than the log.
func signatures(signed, answer string) (string, error) {
	text, _, _ := strings.Cut(signed, "\n\n")
	origin, _, _ := strings.Cut(text, "\n")
	_, err := note.Open([]byte(text+"\n\n"+answer), nil)
	unverified, ok := errors.AsType[*note.UnverifiedNoteError](err)
	if !ok || unverified.Note.Text != text+"\n" || strings.Contains(answer, "— "+origin+" ") {
		return "", errors.New("its answer is no cosignature")
	}
	return answer, nil
}
