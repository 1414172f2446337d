package main

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/coder/websocket"

	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/voice/live"
	"github.com/purser-project/purser/internal/voice/livetest"
)

const frameTime = 20 * time.Millisecond

// relayDelay times frames there and back, through purser and straight to a stand-in that
// echoes them. So the figure has both of the relay's directions in it.
func relayDelay(b *bench) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	defer cancel()
	service := livetest.New()
	service.Echo = true
	defer service.Close()
	m := b.machine(b.folder())
	booth := m.ours("booth", "--home", m.purserHome, "--service", service.URL)
	in, out := must(booth.StdinPipe()), must(booth.StdoutPipe())
	check(booth.Start())
	servers = append(servers, booth.Process)
	var at struct{ URL, Token, Control string }
	check(json.NewDecoder(out).Decode(&at))
	relayed, direct := relayedEcho(ctx, at.URL, at.Token), directEcho(ctx, service)

	frames := pick(b, 1500, 250)
	measure := func(name, more string, through, straight []timing) {
		for _, q := range []struct {
			name string
			at   float64
		}{{"median", 0.5}, {"p99", 0.99}} {
			ours, floor := quantile(through, q.at).wall, quantile(straight, q.at).wall
			b.table.add(name+", "+q.name, span(ours-floor), span(ours)+" there and back, against "+span(floor)+" direct"+more,
				"under "+span(frameTime), ours-floor < frameTime)
		}
	}
	through, straight := echoes(frames, relayed, direct)
	measure("Delay that a call's relay adds", "", through, straight)

	began := time.Now()
	flood, err := http.DefaultClient.Do(must(http.NewRequestWithContext(ctx, http.MethodPost, at.Control+"/flood", nil)))
	check(err)
	defer flood.Body.Close()
	through, straight = echoes(frames, relayed, direct)
	answer, err := http.DefaultClient.Do(must(http.NewRequestWithContext(ctx, http.MethodGet, at.Control+"/observed", nil)))
	check(err)
	defer answer.Body.Close()
	var events float64
	check(json.NewDecoder(answer.Body).Decode(&events))
	log := service.Log()
	expect("the flood reached the voice", len(log.Appends) > 0, true)
	expect("events that the stand-in refused", len(log.Faults), 0)
	measure("The same in a flood", fmt.Sprintf("; %s events of 2 KB a second", digits(events/time.Since(began).Seconds())), through, straight)
	check(in.Close())
	check(booth.Wait())
}

// An echo sends a frame, and returns the audio that comes back.
type echo func(frame []byte) []byte

// echoes sends a frame down each line every 20 ms, by turns.
func echoes(frames int, lines ...echo) (first, second []timing) {
	var took [2][]timing
	ticks := time.NewTicker(frameTime / 2)
	defer ticks.Stop()
	frame := make([]byte, live.BytesPerSecond/50)
	for i := range 2 * frames {
		<-ticks.C
		binary.LittleEndian.PutUint16(frame, uint16(i%500)) // too quiet to hold the context back
		start := time.Now()
		back := lines[i%2](frame)
		took[i%2] = append(took[i%2], timing{wall: time.Since(start)})
		expect("the frame came back", string(back) == string(frame), true)
	}
	return took[0], took[1]
}

func directEcho(ctx context.Context, service *livetest.Server) echo {
	conn := must(live.Dial(ctx, live.Settings{BaseURL: service.URL, Key: livetest.Key, Model: service.Models[0]}, "", nil))
	return func(frame []byte) []byte {
		check(conn.Audio(frame))
		for {
			if e := must(conn.Read(ctx)); e.Type == "session.output_audio.delta" {
				return must(base64.StdEncoding.DecodeString(e.Delta))
			}
		}
	}
}

func relayedEcho(ctx context.Context, address, token string) echo {
	options := &websocket.DialOptions{Subprotocols: []string{"purser", "token." + token}}
	socket, _, err := websocket.Dial(ctx, address+"/v1/talk/socket", options) //nolint:bodyclose // Dial has
	check(err)
	check(socket.Write(ctx, websocket.MessageText, must(json.Marshal(api.TalkOrder{Type: "start"}))))
	var talk api.Talk
	read := func() (audio []byte) {
		kind, message, err := socket.Read(ctx)
		if check(err); kind == websocket.MessageBinary {
			return message
		}
		check(json.Unmarshal(message, &talk))
		expect("the call's trouble", talk.Call.Message, "")
		return nil
	}
	for talk.Call.State != "live" {
		read()
	}
	return func(frame []byte) (back []byte) {
		check(socket.Write(ctx, websocket.MessageBinary, frame))
		for back == nil {
			back = read()
		}
		return back
	}
}
