package livetest

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/coder/websocket"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A Start is the settings with which a session began.
type Start struct {
	Model        string `json:"model"`
	Instructions string `json:"instructions"`
	Input        []struct {
		Type    string `json:"type"`
		Role    string `json:"role"`
		Content []struct {
			Type string `json:"type"`
			Text string `json:"text"`
		} `json:"content"`
	} `json:"input"`
	Audio struct {
		Format struct {
			Type string `json:"type"`
			Rate int    `json:"rate"`
		} `json:"format"`
		Output struct {
			Voice string `json:"voice"`
		} `json:"output"`
	} `json:"audio"`
	Delegation struct {
		Type string `json:"type"`
	} `json:"delegation"`
	Store bool `json:"store"`
}

// Tokens are counted as bytes, which is the most that any tokenizer could make of a text.
const maxAppend, maxInput, maxInstructions = 500, 8192, 16384

// Times on the session's clock, in milliseconds.
const ackAfter, wordTime, delegateAfter, usageEvery = 600, 60, 300, 15_000

const samplesPerMS = 24

type object = map[string]any

type session struct {
	*Server
	socket      *websocket.Conn
	number      int
	expires     time.Time
	samples     int64
	sounded     int64 // when the input last had sound
	hearing     int64 // until when the user is being transcribed
	speaking    int64 // until when the voice speaks
	muted       bool
	delegations []string
	due         []timed
	out         []object
}

type timed struct {
	at    int64
	event object
}

func (s *session) now() int64 { return s.samples / samplesPerMS }

func (s *Server) serve(ctx context.Context, socket *websocket.Conn) {
	defer socket.CloseNow() //nolint:errcheck // it may be closed
	socket.SetReadLimit(1 << 20)
	one := &session{Server: s, socket: socket, sounded: math.MinInt32}
	s.mu.Lock()
	s.sessions = append(s.sessions, one)
	s.mu.Unlock()
	for sent := 0; ; {
		_, text, err := socket.Read(ctx)
		if err != nil {
			return
		}
		s.mu.Lock()
		one.take(text)
		out := one.out
		one.out = nil
		s.mu.Unlock()
		for _, event := range out {
			if sent++; event["type"] != "session.output_audio.delta" {
				event["event_id"] = fmt.Sprint("s", sent)
			}
			text, _ := json.Marshal(event)
			if socket.Write(ctx, websocket.MessageText, text) != nil || event["type"] == "session.closed" {
				return
			}
		}
	}
}

type refusal struct{ code, message string }

func (r refusal) Error() string { return r.message }

func (s *session) take(text []byte) {
	var head struct {
		Type string `json:"type"`
		ID   string `json:"event_id"`
	}
	err := json.Unmarshal(text, &head)
	if err == nil {
		err = s.handle(head.Type, head.ID, text)
	}
	if err == nil {
		return
	}
	code := "invalid_value"
	if refused, ok := errors.AsType[refusal](err); ok {
		code = refused.code
	} else if errors.Is(err, json.ErrUnknownName) {
		code = "unknown_parameter"
	}
	s.log.Faults = append(s.log.Faults, code+": "+err.Error())
	s.out = append(s.out, object{"type": "error", "error": object{"type": "invalid_request_error", "code": code, "message": err.Error(), "client_event_id": head.ID}})
}

// strict decodes an event that may have only the fields of T besides its type and id.
func strict[T any](text []byte) (event T, err error) {
	var members map[string]jsontext.Value
	if err := json.Unmarshal(text, &members); err != nil {
		return event, err
	}
	delete(members, "type")
	delete(members, "event_id")
	text, _ = json.Marshal(members) // it was JSON
	err = json.Unmarshal(text, &event, json.RejectUnknownMembers(true))
	return event, err
}

func (s *session) handle(kind, id string, text []byte) error {
	if (kind == "session.start") != (s.number == 0) {
		return refusal{"invalid_state", "session.start must come first, and once"}
	}
	switch kind {
	case "session.start":
		return s.start(text)
	case "session.input_audio.append":
		return s.listen(text)
	case "session.thinking.append", "session.commentary.append", "session.instructions.append":
		return s.append(strings.Split(kind, ".")[1], id, text)
	case "session.input_audio.mute", "session.input_audio.unmute":
		s.muted = kind == "session.input_audio.mute"
		s.log.Muted, s.out = s.muted, append(s.out, object{"type": kind + "d", "client_event_id": id})
	case "session.close":
		s.log.Closed++
		s.end("close_requested")
	default:
		return refusal{"invalid_value", "unknown event type " + kind}
	}
	_, err := strict[struct{}](text)
	return err
}

func (s *session) usage() object { return object{"seconds": float64(s.now()) / 1000} }

func (s *session) end(reason string) {
	s.out = append(s.out, object{"type": "session.closed", "reason": reason, "usage": s.usage()})
}

func (s *session) start(text []byte) error {
	event, err := strict[struct {
		Session Start `json:"session"`
	}](text)
	config, size := event.Session, 0
	parts := map[string][]string{"developer": {"input_text"}, "user": {"input_text"}, "assistant": {"text", "output_text"}}
	for _, m := range config.Input {
		if len(m.Content) != 1 || !slices.Contains(parts[m.Role], m.Content[0].Type) {
			return errors.New("a message needs a role, and one part of that role's type")
		}
		size += len(m.Content[0].Text)
	}
	switch {
	case err != nil:
		return err
	case !slices.Contains(s.Models, config.Model):
		return refusal{"model_not_found", "no such model"}
	case len(config.Input) > 128 || size > maxInput || len(config.Instructions) > maxInstructions:
		return errors.New("the input or the instructions are too long")
	case config.Audio.Format.Type != "audio/pcm" || config.Audio.Format.Rate != samplesPerMS*1000 || config.Delegation.Type != "client":
		return errors.New("the stand-in has only 24 kHz PCM and client delegation")
	}
	s.log.Starts = append(s.log.Starts, config)
	s.number, s.expires = len(s.log.Starts), time.Now().Add(s.Life).Round(time.Second)
	s.out = append(s.out, object{"type": "session.started", "session": object{"id": fmt.Sprint("live_", s.number), "expires_at": s.expires.Unix(), "status": "active"}})
	return nil
}

func (s *session) append(channel, id string, text []byte) error {
	event, err := strict[struct {
		Content    *string        `json:"content"`
		Delegation jsontext.Value `json:"delegation_id"`
	}](text)
	var delegation string
	switch {
	case err != nil:
		return err
	case event.Content == nil || event.Delegation == nil:
		return refusal{"missing_required_parameter", "an append needs content and delegation_id"}
	case len(*event.Content) > maxAppend:
		return refusal{"content_too_long", "an append has over 500 tokens"}
	case string(event.Delegation) != "null" && (json.Unmarshal(event.Delegation, &delegation) != nil || !slices.Contains(s.delegations, delegation)):
		return errors.New("this session made no such delegation")
	}
	now := s.now()
	s.log.Appends = append(s.log.Appends, Append{channel, *event.Content, delegation, s.number, now - s.sounded})
	s.due = append(s.due, timed{now + ackAfter, object{"type": "session." + channel + ".appended", "client_event_id": id, "start_ms": now, "end_ms": now}})
	if channel == "commentary" {
		s.speaking = s.transcribe("session.output_transcript.delta", *event.Content, max(now, s.speaking))
	}
	return nil
}

// transcribe spreads a text over the clock in fragments that ignore where words end.
func (s *session) transcribe(kind, text string, at int64) (end int64) {
	for fragment := range slices.Chunk([]rune(" "+text), 5) {
		s.due = append(s.due, timed{at + wordTime, object{"type": kind, "delta": string(fragment), "start_ms": at, "end_ms": at + wordTime}})
		at += wordTime
	}
	return at
}

func (s *session) listen(text []byte) error {
	event, err := strict[struct {
		Audio []byte `json:"audio"`
	}](text)
	if err != nil {
		return err
	} else if len(event.Audio) == 0 || len(event.Audio)%2 != 0 {
		return errors.New("the audio is not whole samples")
	}
	before, sound, track := s.now(), false, make([]byte, len(event.Audio))
	for i := 0; i < len(event.Audio); i, s.samples = i+2, s.samples+1 {
		sound = sound || int16(binary.LittleEndian.Uint16(event.Audio[i:])) > 1000
		if before < s.speaking {
			binary.LittleEndian.PutUint16(track[i:], uint16(int16(8000*math.Sin(float64(s.samples)*2*math.Pi*330/24000))))
		}
	}
	if s.Echo {
		track = event.Audio
	}
	now := s.now()
	if s.log.Audio += now - before; sound {
		s.sounded, s.log.Sound = now, s.log.Sound+now-before
	}
	if len(s.script) > 0 && now >= s.hearing && !s.muted && (sound || s.script[0].Phantom) {
		s.hearNext()
	}
	s.out = append(s.out, object{"type": "session.output_audio.delta", "delta": track})
	s.due = slices.DeleteFunc(s.due, func(t timed) bool {
		if t.at <= now {
			s.out = append(s.out, t.event)
		}
		return t.at <= now
	})
	if now/usageEvery > before/usageEvery {
		s.out = append(s.out, object{"type": "session.usage.updated", "usage": s.usage()})
	}
	if time.Now().After(s.expires) {
		s.end("expired")
	}
	return nil
}

func (s *session) hearNext() {
	u := s.script[0]
	end := s.transcribe("session.input_transcript.delta", u.Text, s.now())
	if s.script, s.hearing = s.script[1:], end+1500; u.Delegate {
		id := fmt.Sprintf("d%d.%d", s.number, len(s.delegations))
		s.delegations = append(s.delegations, id)
		event := object{"type": "session.delegation.created", "offset_ms": end, "delegation": object{"id": id, "type": "delegation", "target": "client"}}
		s.due = append(s.due, timed{end + delegateAfter, event})
	}
}
