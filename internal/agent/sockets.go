package agent

import (
	"context"
	"io"
)

// Sockets makes WebSockets for an adapter, which may not import net/http itself: every hook
// would then wait for all that is built on it to initialise.
type Sockets interface {
	// Dial connects with a bearer token.
	Dial(ctx context.Context, url, token string) (Socket, error)
	// Listen calls serve for each client on loopback that bears the token. An error that serve
	// returns before it has accepted is the client's refusal.
	Listen(token string, serve func(accept func() (Socket, error)) error) (url string, listener io.Closer, err error)
}

// A Socket carries messages of any size. It is closed if the context of a read or write ends.
type Socket interface {
	Read(ctx context.Context) (data []byte, binary bool, err error)
	Write(ctx context.Context, data []byte, binary bool) error
	Close()
}
