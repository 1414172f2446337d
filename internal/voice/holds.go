package voice

import (
	"context"
	"crypto/rand"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/gate"
)

// A hold is a held call of the session.
type hold struct {
	*gate.Hold
	word  string
	shown time.Time // since when the word has been its own
	said  string    // the words that approve it, until they are sealed
}

// followHolds announces new holds, seals spoken approvals, and has the agent try again after any approval.
func (c *Companion) followHolds() {
	c.mu.Lock()
	session, known := c.session, slices.Clone(c.holds)
	said := map[*hold]string{}
	for _, h := range known {
		said[h], h.said = h.said, ""
	}
	c.mu.Unlock()
	if session == "" {
		return
	}
	ctx, cancel := context.WithTimeout(c.closing, 5*time.Second)
	defer cancel()
	for h, words := range said {
		if words == "" {
			continue
		} else if _, err := c.gate.Answer(ctx, h.ID, gate.Answer{Approve: true, By: c.o.User, Note: fmt.Sprintf("said aloud: %q", words)}); err != nil {
			c.mu.Lock()
			c.message = "The call was not approved: " + err.Error() + "."
			c.changed()
			c.mu.Unlock()
		}
	}
	waiting, err := c.gate.Waiting(ctx)
	if err != nil {
		return
	}
	for _, h := range known {
		if slices.ContainsFunc(waiting, func(other *gate.Hold) bool { return other.ID == h.ID }) {
			continue
		} else if now, err := c.gate.Hold(ctx, h.ID); err == nil {
			c.settled(h, now.State)
		}
	}
	for _, h := range waiting {
		if h.Agent == c.o.Profile.Name && h.Session == session && !slices.ContainsFunc(known, func(other *hold) bool { return other.ID == h.ID }) {
			c.held(h)
		}
	}
}

func (c *Companion) held(h *gate.Hold) {
	c.mu.Lock()
	defer c.mu.Unlock()
	text := string(agent.Raw(map[string]string{"event": "held_by_purser", "hold": h.ID, "tool": h.Tool, "call": h.Subject, "reason": h.Reason}))
	c.words.note(text)
	c.holds = append(c.holds, &hold{Hold: h})
	c.renewWords(nil)
	c.feed.add(Record{Text: text, Urgent: true}, c.call != nil, time.Now())
	if c.call != nil && c.o.ApproveByVoice {
		c.feed.announce(heldNews + heldByWord)
	} else if c.call != nil {
		c.feed.announce(heldNews)
	}
	c.changed()
}

func (c *Companion) settled(h *hold, state gate.State) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.holds = slices.DeleteFunc(c.holds, func(other *hold) bool { return other == h })
	if len(c.holds) == 0 {
		c.feed.retract(heldNews)
	}
	c.words.note(h.word)
	c.feed.add(Record{Text: string(agent.Raw(map[string]any{"event": "hold_" + string(state), "hold": h.ID})), Urgent: true}, c.call != nil, time.Now())
	if state == gate.Approved {
		c.submit(approval, "Approved: "+capsule.Quote(h.Subject), approvedRequest(h.ID))
	}
	c.changed()
}

// Transcripts have words that nobody said, and the voice can be talked into saying anything.
// So an approval needs a word that is random, and that neither has come across.

// words says of each word that may be chosen whether it has turned up in the call.
type words map[string]bool

func newWords() words {
	w := words{}
	for word := range strings.FieldsSeq(`accordion alligator apricot armadillo artichoke asparagus avalanche avocado bagpipe balcony bamboo
		banjo blizzard blueberry broccoli buffalo butterfly cactus canyon caramel carnival cathedral cauliflower chimney chimpanzee
		cinnamon coconut crocodile cucumber daffodil dandelion dinosaur dolphin eggplant elephant emerald flamingo giraffe glacier
		gondola gorilla grapefruit hammock harmonica hazelnut hedgehog helicopter hurricane igloo jellyfish kangaroo koala lagoon
		lantern lavender lemonade leopard lighthouse lobster macaroni mandolin marmalade marshmallow meadow meteor mosquito
		mushroom mustard nutmeg octopus orchard ostrich pancake papaya paprika parachute parsley peacock pelican penguin
		peppermint pineapple pistachio platypus porcupine pretzel pumpkin pyramid raccoon radish raspberry reindeer rhubarb
		saxophone scarecrow spinach squirrel submarine sunflower tambourine tangerine telescope tornado trombone trumpet tulip
		turnip tuxedo ukulele umbrella violin volcano waffle walnut walrus waterfall windmill xylophone zebra zucchini`) {
		w[word] = false
	}
	return w
}

func (w words) note(text string) {
	text = strings.ToLower(text)
	for word, seen := range w {
		if !seen && strings.Contains(text, word) {
			w[word] = true
		}
	}
}

// renewWords gives each hold a word that has not turned up, or none if all have. It spares
// a word that is in the user's line which is being judged. The caller holds mu.
func (c *Companion) renewWords(judged *line) {
	for _, h := range c.holds {
		if !c.o.ApproveByVoice || h.word != "" && (!c.words[h.word] || judged != nil && slices.Contains(tokens(judged.text), h.word)) {
			continue
		}
		var free []string
		for word, seen := range c.words {
			if !seen && !slices.ContainsFunc(c.holds, func(other *hold) bool { return other.word == word }) {
				free = append(free, word)
			}
		}
		if h.word, h.shown = "", time.Now(); len(free) > 0 {
			i, _ := rand.Int(rand.Reader, big.NewInt(int64(len(free)))) // never fails
			h.word = free[i.Int64()]
		}
		c.changed()
	}
}

// exposed notes a text that the voice was given, or has said. The caller holds mu.
func (c *Companion) exposed(text string) {
	if c.o.ApproveByVoice {
		c.words.note(text)
		c.renewWords(c.judging())
	}
}

// judging returns the user's line that has not been judged yet.
func (c *Companion) judging() *line {
	if c.call != nil {
		return c.call.unjudged
	}
	return nil
}

func tokens(text string) []string {
	return strings.FieldsFunc(strings.ToLower(strings.ReplaceAll(text, "’", "'")), func(r rune) bool { return !unicode.IsLetter(r) && r != '\'' })
}

// approves reports whether an utterance is the word, with at most a few words of assent.
// Anything else, such as a question about it or a refusal, is no approval.
func approves(utterance, word string) bool {
	assent := strings.Fields("a ahead and approve approved do go i is it it's ok okay please that the this uh um with word yeah yep yes")
	said := tokens(utterance)
	// A transcript may have no question mark.
	text := " " + strings.Join(said, " ") + " "
	asks := slices.ContainsFunc([]string{" is it ", " is that ", " is this ", " is the ", " do i "}, func(words string) bool { return strings.Contains(text, words) })
	asks = asks || strings.HasPrefix(text, " is ") || strings.Contains(utterance, "?")
	return word != "" && slices.Contains(said, word) && len(said) <= 8 && !asks &&
		!slices.ContainsFunc(said, func(one string) bool { return one != word && !slices.Contains(assent, one) })
}

// judge looks at a line that the user has finished. The caller holds mu.
func (c *Companion) judge(l *line, audible bool) {
	for _, h := range c.holds {
		if audible && l.grew.After(h.shown) && approves(l.text, h.word) {
			h.said, l.spent = l.words(), true
		}
	}
	c.words.note(l.text)
	c.renewWords(nil)
	c.changed()
}
