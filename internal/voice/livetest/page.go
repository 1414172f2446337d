package livetest

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"math"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/purser-project/purser/internal/api"
)

// A Page does on the socket what the explorer does, for tests that need no browser.
type Page struct {
	// Speaking makes its microphone give a tone rather than silence, and Deaf makes it give nothing.
	Speaking, Deaf atomic.Bool
	// Heard counts the frames from the voice that were not silence.
	Heard atomic.Int64

	socket *websocket.Conn
	mu     sync.Mutex
	talk   api.Talk
}

// OpenPage connects to a server's address, until ctx ends. The client may be nil.
func OpenPage(ctx context.Context, client *http.Client, address, token string) (*Page, error) {
	options := &websocket.DialOptions{Subprotocols: []string{"purser", "token." + token}, HTTPClient: client}
	socket, _, err := websocket.Dial(ctx, address+"/v1/talk/socket", options) //nolint:bodyclose // Dial has
	if err != nil {
		return nil, err
	}
	socket.SetReadLimit(16 << 20)
	p := &Page{socket: socket}
	go p.read(ctx)
	go p.stream(ctx)
	return p, nil
}

func (p *Page) read(ctx context.Context) {
	for {
		kind, message, err := p.socket.Read(ctx)
		var talk api.Talk
		switch {
		case err != nil:
			return
		case kind == websocket.MessageText && json.Unmarshal(message, &talk) == nil:
			p.mu.Lock()
			p.talk = talk
			p.mu.Unlock()
		case len(message) >= 4 && binary.LittleEndian.Uint32(message) != 0:
			p.Heard.Add(1)
		}
	}
}

func (p *Page) stream(ctx context.Context) {
	silence, tone := make([]byte, 960), make([]byte, 960)
	for i := range 480 {
		binary.LittleEndian.PutUint16(tone[2*i:], uint16(int16(6000*math.Sin(float64(i)*2*math.Pi/60))))
	}
	for range time.Tick(20 * time.Millisecond) {
		frame := silence
		if p.Speaking.Load() {
			frame = tone
		}
		if ctx.Err() != nil || !p.Deaf.Load() && p.socket.Write(ctx, websocket.MessageBinary, frame) != nil {
			return
		}
	}
}

// Order presses a button.
func (p *Page) Order(order api.TalkOrder) error {
	text, _ := json.Marshal(order) // it is all text
	return p.socket.Write(context.Background(), websocket.MessageText, text)
}

// Talk returns what the page shows.
func (p *Page) Talk() api.Talk {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.talk
}

// Close closes the tab.
func (p *Page) Close() { _ = p.socket.CloseNow() }
