package cursor

import (
	"path/filepath"
	"strings"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/agent/livedb"
	"github.com/purser-project/purser/internal/agent/settings"
)

// transcripts returns the agent-transcripts folders of the payload's projects.
func (p *payload) transcripts(m agent.Machine) []string {
	var folders []string
	for _, root := range p.Roots {
		folders = append(folders, filepath.Join(projectsDir(m), slug(root), transcriptsFolder))
	}
	return folders
}

func plainName(id string) bool {
	return filepath.IsLocal(id) && id != "." && !strings.ContainsAny(id, `/\`)
}

// root returns the conversation whose sub-agent sent the payload, or "". In 3.7 such
// a payload has an id of its own, no transcript_path, and no word of its parent.
func (p *payload) root(m agent.Machine) (root string) {
	if folder := filepath.Dir(p.Transcript); filepath.Base(folder) == subagentsFolder {
		return filepath.Base(filepath.Dir(folder))
	}
	if p.Transcript != "" || !plainName(p.Thread) {
		return ""
	}
	known := false
	err := livedb.Read(editorDB(m), func(v *livedb.View) error {
		c, err := composerOf(v, p.Thread)
		if known = c.Created != ""; err == nil {
			root, _, err = rootOf(v, c)
		}
		return err
	})
	if err == nil && (known || root != "") {
		return root
	}
	for _, folder := range p.transcripts(m) {
		if settings.Exists(filepath.Join(folder, p.Thread)) {
			return ""
		}
		if found := inEach(folder, subagentsFolder, p.Thread+".jsonl"); len(found) > 0 {
			return filepath.Base(filepath.Dir(filepath.Dir(found[0])))
		}
	}
	return ""
}

// sources returns where the session may be on disk. The CLI names no transcript.
func (p *payload) sources(m agent.Machine, session string) []string {
	if !plainName(session) {
		return nil
	}
	paths := []string{editorDB(m)}
	for _, chats := range chatDirs(m) {
		paths = append(paths, inEach(chats, session, storeFile)...)
	}
	for _, folder := range p.transcripts(m) {
		paths = append(paths, filepath.Join(folder, session), filepath.Join(folder, session+".jsonl"))
	}
	if strings.HasSuffix(p.Transcript, ".jsonl") {
		paths = append(paths, p.Transcript, filepath.Join(filepath.Dir(p.Transcript), subagentsFolder))
	}
	return paths
}
