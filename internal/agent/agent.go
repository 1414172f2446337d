// Package agent is the contract between purser's core and the adapters, one for
// each coding agent. Every adapter reads transcripts; [Hooker] and [Gater] are
// further abilities that it may have.
package agent

import (
	"iter"
	"time"

	"github.com/purser-project/purser/capsule"
)

// An Adapter finds and parses one agent's transcripts. It touches no key, store
// or clock, and keeps nothing between calls.
type Adapter interface {
	// Info names the agent.
	Info() Info
	// Roots returns the folders or files that hold the user's transcripts, whether
	// or not they exist.
	Roots(m Machine) []string
	// Matches reports whether a file could be a transcript, by its path alone. It is
	// asked of every file under a root, so it must not touch the disk.
	Matches(path string) bool
	// Recognises reports whether a file's content is this agent's transcript.
	Recognises(path string) bool
	// Read yields what a source holds beyond state, which is empty at first and
	// afterwards the State of the last batch that was sealed. A state that it cannot
	// use means starting over: keys make that safe. An error ends the sequence.
	Read(src Source, state []byte) iter.Seq2[Batch, error]
}

// Info names an agent.
type Info struct {
	Name    string   // in commands and chains: lower case, with hyphens
	Title   string   // in sentences
	Aliases []string // also accepted in commands
	// Retention tells the user when the agent deletes its own transcripts, if it does.
	Retention string
}

// A Source is the transcript of one session, or of one sub-agent's part in it.
type Source struct {
	Path string
	// Part picks one session out of a file that holds several.
	Part string
	// Stamp changes whenever the content may have, so that an unchanged source is
	// never opened.
	Stamp    string
	Size     int64
	Modified time.Time
	// Created is when the session began, if a [Splitter] knows. The oldest source is
	// read first, and so holds the history that it shares with its forks.
	Created time.Time
}

// A Batch is the next stretch of a source. It is sealed together with its State,
// or not at all.
type Batch struct {
	// Session is the chain that the specs belong to: for a sub-agent, its parent's.
	Session string
	// Dir is the folder that the session began in, if known.
	Dir   string
	Specs []capsule.Spec
	// State lets Read go on after this batch. It is small and holds no content.
	State []byte
	// Progress is how many of the source's bytes lie behind this batch.
	Progress int64
	// More says that another batch may follow at once.
	More bool
	// Idle says that the adapter understood all that it read, so that having no specs
	// is no fault. A source that gives none and does not say this is reported.
	Idle bool
}

// A Machine is the part of the user's environment that decides where an agent
// keeps its files.
type Machine struct {
	Home   string
	OS     string // as runtime.GOOS
	Getenv func(string) string
}

// A Splitter keeps several sessions in one file, or one session in several.
type Splitter interface {
	Adapter
	// Split returns the sources that a matching file stands for, each with a Stamp of
	// its own. If session is not empty, it may leave out those of other sessions.
	Split(file Source, session string) ([]Source, error)
}
