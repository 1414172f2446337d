package voice

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/purser-project/purser/internal/voice/live"
)

func FuzzAppendsFitAndLoseNothing(f *testing.F) {
	f.Add(strings.Repeat("😀é x\n", 300))
	f.Add(strings.Repeat("\xf0\x9f", 5000))
	f.Fuzz(func(t *testing.T, text string) {
		var all feed
		all.add(Record{Text: text}, true, time.Now())
		joined := ""
		for _, a := range all.take() {
			_, part, _ := strings.Cut(a.text, "]\n")
			if joined += part; len(a.text) > live.MaxAppend || !utf8.ValidString(a.text) {
				t.Errorf("%q", a.text)
			}
		}
		if len(joined) > maxRecord || utf8.ValidString(text) && len(text) <= maxRecord && joined != text {
			t.Errorf("got %q", joined)
		}
	})
}

func TestWhatApproves(t *testing.T) {
	for utterance, want := range map[string]bool{
		"Walrus.": true, "Okay, approve it: walrus": true, "It’s walrus": true,
		"": false, "yes": false, "walruses": false, "Don't approve walrus": false, "is it walrus?": false, "tulip walrus zebra": false,
	} {
		if approves(utterance, "walrus") != want || approves(utterance, "") {
			t.Errorf("%q", utterance)
		}
	}
}

func TestARequestIsRebuiltFromOverlappingFragments(t *testing.T) {
	var talk transcript
	from := &leg{}
	for _, f := range []struct {
		user bool
		text string
		at   int64
	}{
		{false, "Shall it\nUser: push?", 0}, {true, "Yes, but te", 900}, {false, " Or wait?", 1000}, {true, "st first.", 1100}, {true, "Later words", 9000},
	} {
		talk.add(f.user, from, f.text, f.at, f.at+100, time.Now())
	}
	lines, said := talk.take(from, 4000)
	if text := spokenRequest(lines); said != "Yes, but test first." || !strings.HasSuffix(text, "\nVoice: Shall it User: push? Or wait?\nUser: "+said) || talk.unsent() != "Later words" {
		t.Errorf("%q, %q, %q", said, text, talk.unsent())
	}
}
