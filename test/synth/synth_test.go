package synth_test

import (
	"bytes"
	"encoding/json"
	"os/exec"
	"testing"

	"github.com/purser-project/purser/internal/testenv"
	"github.com/purser-project/purser/test/synth"
)

func TestASeedFixesTheBytes(t *testing.T) {
	for _, agent := range []string{synth.Claude, synth.Codex} {
		turn := synth.New(agent, 1).Turn(20)
		if !bytes.Equal(turn, synth.New(agent, 1).Turn(20)) || bytes.Equal(turn, synth.New(agent, 2).Turn(20)) {
			t.Errorf("%s: the bytes do not depend on the seed alone", agent)
		}
	}
}

func TestARecordingHoldsWhatWasGenerated(t *testing.T) {
	home := t.TempDir()
	want, err := synth.Fill(home, 1, 4<<20)
	if err != nil {
		t.Fatal(err)
	}
	purser := func(args ...string) []byte {
		cmd := exec.Command(testenv.Binary(t), args...)
		cmd.Env = []string{"HOME=" + home, "USERPROFILE=" + home}
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("purser %s: %v", args[0], err)
		}
		return out
	}
	purser("record")
	var sessions []struct {
		Calls        int `json:"tool_calls"`
		NoResult     int `json:"no_result"`
		Failed, Gaps int
	}
	if err := json.Unmarshal(purser("sessions", "--json"), &sessions); err != nil {
		t.Fatal(err)
	}
	got := synth.Totals{Prompts: want.Prompts, Bytes: want.Bytes}
	for _, s := range sessions {
		got.Add(synth.Totals{Sessions: 1, Calls: s.Calls, Failed: s.Failed})
		if s.Gaps+s.NoResult > 0 {
			t.Errorf("a session has %d gaps and %d calls with no result", s.Gaps, s.NoResult)
		}
	}
	if got != want {
		t.Errorf("recorded %+v, generated %+v", got, want)
	}
}
