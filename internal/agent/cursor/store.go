package cursor

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"iter"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/jsonl"
	"github.com/purser-project/purser/internal/agent/livedb"
)

const (
	blobQuery = "SELECT data FROM blobs WHERE id = ?"
	maxOpen   = 128
)

// storeMeta is the head of the CLI's store.db: one session, as blobs named by their hashes.
type storeMeta struct {
	ID       string     `json:"agentId"`
	Root     string     `json:"latestRootBlobId"`
	Created  jsonl.Text `json:"createdAt"`
	Model    string     `json:"lastUsedModel"`
	Subagent struct {
		Parent string `json:"parentAgentId"`
	} `json:"subagentInfo"`
}

type message struct {
	Role    string         `json:"role"`
	Content jsontext.Value `json:"content"`
	Options struct {
		Cursor struct {
			Summary bool `json:"isSummary"`
			Result  struct {
				IsError bool `json:"isError"`
			} `json:"highLevelToolCallResult"`
		} `json:"cursor"`
	} `json:"providerOptions"`
}

// fields yields the number and content of each length-delimited field of a protobuf
// message, as far as it is well formed.
func fields(data []byte) iter.Seq2[uint64, []byte] {
	return func(yield func(uint64, []byte) bool) {
		for len(data) > 0 {
			tag, n := binary.Uvarint(data)
			if n <= 0 {
				return
			}
			data = data[n:]
			size, n := binary.Uvarint(data)
			switch tag & 7 {
			case 0:
				size = 0
			case 1:
				size, n = 7, 1
			case 5:
				size, n = 3, 1
			case 2:
			default:
				return
			}
			if n <= 0 || n > len(data) || size > uint64(len(data)-n) || tag&7 == 2 && !yield(tag>>3, data[n:n+int(size)]) {
				return
			}
			data = data[n+int(size):]
		}
	}
}

// messageOf reads a blob, which some versions wrap in protobuf, or says why it is a gap.
func messageOf(blob []byte) (m message, reason string) {
	if reason = decode(blob, &m); reason != "" {
		for _, inner := range fields(blob) {
			if decode(inner, &m) == "" && m.Role != "" {
				return m, ""
			}
		}
	} else if m.Role == "" {
		reason = "is not a message"
	}
	return m, reason
}

// A store is a session's list of messages. Blobs that are not in it are left-overs.
type store struct {
	view *livedb.View
	ids  []string
	w    witness
	at   *place
}

func readStore(v *livedb.View, src agent.Source, at *place) (b agent.Batch, err error) {
	value, err := fetch(v, "SELECT value FROM meta WHERE key = ?", "0")
	if b.Idle = true; err != nil || len(value) == 0 {
		return b, err
	}
	if plain, err := hex.AppendDecode(nil, value); err == nil {
		value = plain
	}
	var meta storeMeta
	if reason := decode(value, &meta); reason != "" {
		return b, errors.New("its description of the session " + reason)
	}
	s := store{view: v, at: at, w: witness{
		source: "store", thread: cmp.Or(meta.ID, filepath.Base(filepath.Dir(src.Path))), root: meta.Subagent.Parent,
		model: meta.Model, at: cmp.Or(at.Asked, meta.Created.Time()), env: jsonl.Env("cwd", at.Dir),
	}}
	if b.Session = s.w.session(); meta.Root == "" {
		return b, nil
	}
	root, err := fetch(v, blobQuery, meta.Root)
	if err != nil {
		return b, err
	}
	for number, id := range fields(root) {
		if number == 1 && len(id) == 32 {
			s.ids = append(s.ids, hex.EncodeToString(id))
		}
	}
	if len(s.ids) == 0 && meta.Root != emptyBlob {
		return b, errors.New("its list of messages cannot be read; a newer purser may know its format")
	}
	return b, s.read(&b, src)
}

// emptyBlob is the SHA-256 of nothing: the root of a session with no message yet.
const emptyBlob = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"

func (s *store) read(b *agent.Batch, src agent.Source) error {
	start, size := s.at.start(len(s.ids), func(i int) string { return s.ids[i] }), 0
	for i := start; i < len(s.ids); i++ {
		if b.More = i-start >= batchMessages || size >= batchBytes; b.More {
			b.Progress = src.Size * int64(i) / int64(len(s.ids))
			break
		}
		blob, err := fetch(s.view, blobQuery, s.ids[i])
		if err != nil {
			return err
		}
		size += len(blob)
		switch m, reason := messageOf(blob); {
		case len(blob) == 0 && i == len(s.ids)-1: // the list may be saved before its last blob
			return nil
		case reason != "":
			b.Specs = append(b.Specs, gap(src.Path, "blob "+s.ids[i], blob, reason))
		case m.Role == "user":
			b.Specs, b.Idle = s.user(b.Specs, i, &m), b.Idle && textOf(partsOf(m.Content)) != ""
		case m.Role != "system":
			b.Idle = false
			if b.Specs, err = s.parts(b.Specs, i, &m); err != nil {
				return err
			}
		}
		s.at.pass(i, s.ids[i], true)
	}
	return nil
}

// place names a part of the ith message. Equal messages are one blob, listed again.
func (s *store) place(i, part int) string {
	before := 0
	for _, id := range s.ids[:i] {
		if id == s.ids[i] {
			before++
		}
	}
	return s.ids[i] + "/" + strconv.Itoa(before) + "/" + strconv.Itoa(part)
}

func (s *store) user(specs []capsule.Spec, i int, m *message) []capsule.Spec {
	text := textOf(partsOf(m.Content))
	if m.Options.Cursor.Summary {
		note := s.w.spec(capsule.KindNote, s.place(i, 0), "")
		note.Summary, note.Response = "the conversation was summarised", text
		return append(specs, note)
	}
	prompt, at, asked := query(text)
	info, _, described := between(text, "user_info")
	if _, rest, ok := strings.Cut(info, "Workspace Path: "); ok && s.at.Dir == "" {
		folder, _, _ := strings.Cut(rest, "\n")
		s.at.Dir = strings.TrimSpace(folder)
		s.w.env = jsonl.Env("cwd", s.at.Dir)
	}
	if described && !asked {
		return specs
	}
	if !at.IsZero() {
		s.w.at, s.at.Asked = at, at
	}
	return s.w.say(specs, capsule.KindPrompt, s.place(i, 0), prompt)
}

func (s *store) parts(specs []capsule.Spec, i int, m *message) ([]capsule.Spec, error) {
	for n, p := range partsOf(m.Content) {
		switch p.Type {
		case "text":
			specs = s.w.say(specs, capsule.KindReply, s.place(i, n), p.Text)
		case "reasoning":
			specs = s.w.say(specs, capsule.KindThinking, s.place(i, n), p.Text)
		case "tool-call":
			_, spec := s.call(i, n, &p)
			specs = append(specs, spec)
			s.at.Open.Put(jsonl.Short(string(p.CallID)), i, maxOpen)
		case "tool-result":
			c, spec, err := s.callOf(i, n, &p)
			if err != nil {
				return nil, err
			}
			o := finished(c, p.Result)
			if text := jsonl.String(p.Result); strings.HasPrefix(text, "Rejected") && c.family != "read" && c.family != "mcp" {
				o.status = capsule.StatusBlocked
			} else if p.IsError || m.Options.Cursor.Result.IsError {
				o.status = capsule.StatusFailure
			}
			specs = append(specs, o.of(spec, c.effects()))
		}
	}
	return specs, nil
}

func (s *store) call(i, n int, p *part) (*call, capsule.Spec) {
	c := newCall(p.Tool, first(p.Args, p.Input))
	spec := s.w.call(c, string(p.CallID), s.place(i, n))
	if c.family == "shell" && s.w.root == "" && p.Type == "tool-call" {
		spec.Fingerprint = c.fingerprint()
	}
	return c, spec
}

// callOf reads a result's call again, so that the state need hold nothing of it.
func (s *store) callOf(i, n int, result *part) (*call, capsule.Spec, error) {
	if at, ok := s.at.Open.Take(jsonl.Short(string(result.CallID))); ok && at >= 0 && at < i {
		blob, err := fetch(s.view, blobQuery, s.ids[at])
		if err != nil {
			return nil, capsule.Spec{}, err
		}
		m, _ := messageOf(blob)
		for n, p := range partsOf(m.Content) {
			if p.Type == "tool-call" && p.CallID == result.CallID {
				c, spec := s.call(at, n, &p)
				return c, spec, nil
			}
		}
	}
	c, spec := s.call(i, n, result)
	return c, spec, nil
}
