// Package livetest is a strict stand-in for GPT Live, for tests only: the real service
// cannot be reached from them. It follows the published protocol, and understands no speech.
//
// It refuses unknown fields, a missing delegation_id and oversized appends, and its clock
// moves only with the audio that it is sent. It "hears" what a test has scripted, and speaks
// each commentary as a tone with that text as its transcript.
package livetest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"

	"github.com/coder/websocket"
)

// Key is the only key that the stand-in takes.
const Key = "stand-in-key"

// A Server is the stand-in. A test in another language posts an [Utterance] to /control/say,
// and gets the [Log] from /control/log.
type Server struct {
	// URL is the API's base address, as for OPENAI_BASE_URL.
	URL string
	// Life is how long a session lasts, and Models are those on offer. Set them before a call.
	Life   time.Duration
	Models []string
	// Echo sends each frame straight back in place of the voice's own track.
	Echo bool

	http     *httptest.Server
	mu       sync.Mutex
	log      Log
	script   []Utterance
	sessions []*session
}

// An Utterance is something that the user says.
type Utterance struct {
	Text string `json:"text"`
	// Delegate has the model take it for a request.
	Delegate bool `json:"delegate"`
	// Phantom is transcribed even in silence. Any other waits for sound.
	Phantom bool `json:"phantom"`
}

// A Log is all that the stand-in has been sent.
type Log struct {
	Starts  []Start  `json:"starts"`
	Appends []Append `json:"appends"`
	// Faults are the events that it refused.
	Faults []string `json:"faults"`
	// Audio and Sound are milliseconds: of all input, and of input that was not silence.
	Audio int64 `json:"audio_ms"`
	Sound int64 `json:"sound_ms"`
	// Closed counts the sessions that were ended in good form.
	Closed int  `json:"closed"`
	Muted  bool `json:"muted"`
}

// An Append is a text that the model was given.
type Append struct {
	Channel    string `json:"channel"` // thinking, commentary or instructions
	Content    string `json:"content"`
	Delegation string `json:"delegation_id"`
	Session    int    `json:"session"`
	// Quiet is the milliseconds since the user last made a sound.
	Quiet int64 `json:"quiet_ms"`
}

// New starts a stand-in on loopback.
func New() *Server {
	s := &Server{Life: time.Hour, Models: []string{"gpt-live-1", "gpt-live-1.1"}}
	s.http = httptest.NewServer(s)
	s.URL = s.http.URL + "/v1"
	return s
}

// Close stops it.
func (s *Server) Close() {
	s.Drop()
	s.http.Close()
}

// Say scripts what the user says next.
func (s *Server) Say(u Utterance) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.script = append(s.script, u)
}

// Drop cuts every connection without a word.
func (s *Server) Drop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, one := range s.sessions {
		_ = one.socket.CloseNow()
	}
}

// Log returns what has happened so far.
func (s *Server) Log() Log {
	s.mu.Lock()
	defer s.mu.Unlock()
	log := s.log
	log.Starts, log.Appends, log.Faults = slices.Clone(log.Starts), slices.Clone(log.Appends), slices.Clone(log.Faults)
	return log
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch route := r.Method + " " + r.URL.RequestURI(); {
	case route == "POST /control/say":
		var u Utterance
		if err := json.NewDecoder(r.Body).Decode(&u); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		s.Say(u)
	case route == "POST /control/drop":
		s.Drop()
	case route == "GET /control/log":
		_ = json.NewEncoder(w).Encode(s.Log())
	case r.Header.Get("Authorization") != "Bearer "+Key:
		http.Error(w, `{"error": {"code": "invalid_api_key"}}`, http.StatusUnauthorized)
	case route == "GET /v1/live/sessions":
		if socket, err := websocket.Accept(w, r, nil); err == nil {
			s.serve(r.Context(), socket)
		}
	default:
		http.Error(w, fmt.Sprintf(`{"error": {"message": "no route %s"}}`, route), http.StatusNotFound)
	}
}
