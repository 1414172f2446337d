package livetest

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestTheStandInIsStrict(t *testing.T) {
	s := &session{Server: &Server{Life: time.Hour, Models: []string{"m"}}}
	const start = `{"type":"session.start","session":{"model":"m","audio":{"format":{"type":"audio/pcm","rate":24000}},"delegation":{"type":"client"}%s}}`
	const think = `{"type":"session.thinking.append","event_id":"c1","content":%q%s}`
	second := `{"type":"session.input_audio.append","audio":"` + base64.StdEncoding.EncodeToString(make([]byte, 48000)) + `"}`
	for _, c := range [][2]string{
		{second, "invalid_state"},
		{fmt.Sprintf(start, `,"temperature":1`), "unknown_parameter"},
		{fmt.Sprintf(start, ""), "session.started"},
		{fmt.Sprintf(think, "a", ""), "missing_required_parameter"},
		{fmt.Sprintf(think, "a", `,"delegation_id":"d9"`), "no such delegation"},
		{fmt.Sprintf(think, "a", `,"delegation_id":null,"role":"user"`), "unknown_parameter"},
		{fmt.Sprintf(think, strings.Repeat("a", 501), `,"delegation_id":null`), "content_too_long"},
		{fmt.Sprintf(think, "a", `,"delegation_id":null`), "[]"}, // no answer until the clock moves
		{second, "session.thinking.appended"},
	} {
		s.out = nil
		if s.take([]byte(c[0])); !strings.Contains(fmt.Sprint(s.out), c[1]) {
			t.Errorf("%.100s: got %.200s, want %s", c[0], fmt.Sprint(s.out), c[1])
		}
	}
}
