package cursor

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/jsonl"
	"github.com/purser-project/purser/internal/agent/livedb"
)

// Every query of state.vscdb goes through the index on key: the file grows to gigabytes.
const (
	composerPrefix = "composerData:"
	valueQuery     = "SELECT value FROM cursorDiskKV WHERE key = ?"
	composersQuery = "SELECT key, value FROM cursorDiskKV WHERE key > ? AND key < 'composerData;' ORDER BY key LIMIT 100"
	bubblesQuery   = "SELECT count(*), total(rowid), total(octet_length(value)) FROM cursorDiskKV WHERE key > ? AND key < ?"

	maxNesting = 8 // of sub-agents
)

// A composer is a conversation in the editor.
type composer struct {
	Created jsonl.Text `json:"createdAt"`
	Updated jsonl.Text `json:"lastUpdatedAt"`
	Status  string     `json:"status"`
	Model   struct {
		Name string `json:"modelName"`
	} `json:"modelConfig"`
	Workspace struct { // from 3.12
		URI struct {
			Path string `json:"fsPath"`
		} `json:"uri"`
	} `json:"workspaceIdentifier"`
	Subagent struct {
		Parent string `json:"parentComposerId"`
	} `json:"subagentInfo"`
	Children   []string         `json:"subagentComposerIds"`
	Generating []string         `json:"generatingBubbleIds"`
	Headers    []header         `json:"fullConversationHeadersOnly"`
	Inline     []jsontext.Value `json:"conversation"` // in old versions, instead of rows
}

type header struct {
	ID   string      `json:"bubbleId"`
	Type jsonl.Count `json:"type"`
}

// composerOf returns a conversation, which is empty if its row is missing or broken.
func composerOf(v *livedb.View, id string) (c composer, err error) {
	value, err := fetch(v, valueQuery, composerPrefix+id)
	decode(value, &c)
	return c, err
}

// rootOf returns the conversation at the top of a sub-agent's line, or "" for a main agent.
func rootOf(v *livedb.View, c composer) (id string, root composer, err error) {
	for i := 0; c.Subagent.Parent != "" && i < maxNesting && err == nil; i++ {
		id = c.Subagent.Parent
		c, err = composerOf(v, id)
	}
	return id, c, err
}

// splitEditor returns a source for each conversation, or for one and its sub-agents. A
// Part is the conversation's id and, after a tab, its folder if only another file tells it.
func splitEditor(file agent.Source, session string) ([]agent.Source, error) {
	if session == "" {
		return allComposers(file)
	}
	file.Size = 0 // little of it is this conversation's, and to measure that would read it all
	var sources []agent.Source
	err := livedb.Read(file.Path, func(v *livedb.View) error {
		if has, err := v.Has("cursorDiskKV"); !has {
			return err
		}
		for ids, i := []string{session}, 0; i < len(ids); i++ {
			c, err := composerOf(v, ids[i])
			if err != nil {
				return err
			}
			if len(c.Headers)+len(c.Inline) > 0 {
				sources = append(sources, c.source(file, ids[i]))
			}
			for _, child := range c.Children {
				if !slices.Contains(ids, child) {
					ids = append(ids, child)
				}
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return sources, nil
}

func (c *composer) source(file agent.Source, id string) agent.Source {
	file.Part, file.Created = id, c.Created.Time()
	if at := cmp.Or(c.Updated, c.Created).Time(); !at.IsZero() {
		file.Modified = at
	}
	return file
}

func allComposers(file agent.Source) ([]agent.Source, error) {
	var sources []agent.Source
	unplaced := map[int]string{} // the conversation whose folder each such source has
	for after, more := composerPrefix, true; more; {
		more = false
		err := livedb.Read(file.Path, func(v *livedb.View) error {
			if has, err := v.Has("cursorDiskKV"); !has {
				return err
			}
			return v.Query(composersQuery, func(r livedb.Row) error {
				after, more = r.Text(0), true
				id, value := after[len(composerPrefix):], r.Bytes(1)
				var c composer
				if reason := decode(value, &c); len(value) == 0 || reason == "" && len(c.Headers)+len(c.Inline) == 0 {
					return nil // deleted, or a draft
				}
				if c.Workspace.URI.Path == "" {
					unplaced[len(sources)] = cmp.Or(c.Subagent.Parent, id)
				}
				return v.Query(bubblesQuery, func(r livedb.Row) error {
					src := c.source(file, id)
					src.Size = int64(len(value)) + r.Int(2)
					src.Stamp = agent.Digest(string(value), string(agent.Raw([]int64{r.Int(0), r.Int(1), r.Int(2)})))
					sources = append(sources, src)
					return nil
				}, bubbleKey(id, ""), "bubbleId:"+id+";")
			}, after)
		})
		if err != nil {
			return nil, err
		}
	}
	if len(unplaced) > 0 {
		folders := workspaceFolders(file.Path)
		for i, id := range unplaced {
			if folders[id] != "" {
				sources[i].Part += "\t" + folders[id]
			}
		}
	}
	return sources, nil
}

// workspaceFolders returns the folder of each conversation that a workspace's own
// database lists, which before 3.12 is the only place that tells.
func workspaceFolders(global string) map[string]string {
	folders := map[string]string{}
	for _, path := range inEach(filepath.Join(global, "..", "..", "workspaceStorage"), "workspace.json") {
		var workspace struct {
			Folder string `json:"folder"`
		}
		if text, err := os.ReadFile(path); err != nil || decode(text, &workspace) != "" || workspace.Folder == "" {
			continue
		}
		var listed struct {
			All []struct {
				ID string `json:"composerId"`
			} `json:"allComposers"`
			Selected []string `json:"selectedComposerIds"`
		}
		// One that cannot be read leaves its conversations without a folder.
		_ = livedb.Read(filepath.Join(filepath.Dir(path), editorFile), func(v *livedb.View) error {
			value, err := fetch(v, "SELECT value FROM ItemTable WHERE key = ?", "composer.composerData")
			decode(value, &listed)
			return err
		})
		for _, c := range listed.All {
			listed.Selected = append(listed.Selected, c.ID)
		}
		for _, id := range listed.Selected {
			folders[id] = pathOfURI(workspace.Folder)
		}
	}
	return folders
}

func bubbleKey(composer, bubble string) string { return "bubbleId:" + composer + ":" + bubble }

// readComposer reads the next stretch of a conversation.
func readComposer(v *livedb.View, src agent.Source, at *place) (b agent.Batch, err error) {
	id, folder, _ := strings.Cut(src.Part, "\t")
	value, err := fetch(v, valueQuery, composerPrefix+id)
	if b.Session, b.Idle = id, true; err != nil || len(value) == 0 {
		return b, err
	}
	var c composer
	if reason := decode(value, &c); reason != "" {
		b.Specs = append(b.Specs, gap(src.Path, composerPrefix+id, value, reason))
		return b, nil
	}
	rootID, root, err := rootOf(v, c)
	if err != nil {
		return b, err
	}
	at.Dir = cmp.Or(c.Workspace.URI.Path, root.Workspace.URI.Path, folder, at.Dir)
	w := witness{source: "editor", thread: id, root: rootID, env: jsonl.Env("cwd", at.Dir), at: c.Created.Time()}
	b.Session = w.session()
	inline := c.inlineBubbles()
	turn := len(c.Headers) - 1 // where the latest turn begins
	for turn > 0 && c.Headers[turn].Type != userBubble {
		turn--
	}
	start, size := at.start(len(c.Headers), func(i int) string { return c.Headers[i].ID }), 0
	for i := start; i < len(c.Headers); i++ {
		if b.More = i-start >= batchMessages || size >= batchBytes; b.More {
			b.Progress = src.Size * int64(i) / int64(len(c.Headers))
			break
		}
		own := c.Headers[i].ID
		value := []byte(inline[own])
		if value == nil {
			if value, err = fetch(v, valueQuery, bubbleKey(id, own)); err != nil {
				return b, err
			}
		}
		size += len(value)
		var m bubble
		reason, final := decode(value, &m), i < turn
		switch {
		case len(value) == 0 && !final: // the list may be saved before its rows
		case reason != "":
			b.Specs = append(b.Specs, gap(src.Path, bubbleKey(id, own), value, reason))
		case !final && c.writing(i, &m):
		default:
			w.model = cmp.Or(m.Model.Name, c.Model.Name)
			b.Specs, b.Idle = m.specs(b.Specs, &w, own), false
		}
		// The latest turn is read again, since results and token counts are filled in later.
		at.pass(i, own, final)
	}
	return b, nil
}

// inlineBubbles returns the messages that an old conversation holds itself, and lists them.
func (c *composer) inlineBubbles() map[string]jsontext.Value {
	inline, listed := map[string]jsontext.Value{}, len(c.Headers) > 0
	for i, value := range c.Inline {
		var h header
		decode(value, &h)
		h.ID = cmp.Or(h.ID, strconv.Itoa(i))
		if inline[h.ID] = value; !listed {
			c.Headers = append(c.Headers, h)
		}
	}
	return inline
}

// writing reports whether the text or the arguments of the ith message may be unfinished.
func (c *composer) writing(i int, m *bubble) bool {
	switch {
	case m.Type == userBubble || c.Status != "generating" && len(c.Generating) == 0:
		return false
	case m.Tool.Name != "":
		return !m.Tool.ended()
	}
	return i == len(c.Headers)-1 || slices.Contains(c.Generating, c.Headers[i].ID)
}
