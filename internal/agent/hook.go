package agent

import (
	"encoding/json"

	"github.com/purser-project/purser/capsule"
)

// A Hooker can make its agent call `purser hook`, and understands those calls.
type Hooker interface {
	Adapter
	// Present reports whether the agent seems to be used on this machine.
	Present(m Machine) bool
	// Install plans the edits after which the agent's settings hold exactly these
	// hooks of ours. It writes nothing, and plans nothing if they already do.
	Install(m Machine, h Hooks) (Plan, error)
	// Uninstall plans the edits that take all of our hooks out again.
	Uninstall(m Machine) (Plan, error)
	// Inspect reports what is installed, and what would keep it from firing in the
	// folder dir.
	Inspect(m Machine, dir string) (Setup, error)
	// Event reads the payload of one hook call, which has no byte-order mark.
	Event(m Machine, payload []byte) (Event, error)
}

// Hooks says what to install. The agent is to run
//
//	Program --home Home hook NAME [--gate]
//
// with --gate on the event before a tool call and on the one that starts a
// session, and with the payload on standard input or as one more argument.
type Hooks struct {
	Program string // a lasting, absolute path
	Home    string // purser's own folder
	Gate    bool
	// Strict makes the agent refuse a call when the gate's hook fails to run.
	Strict bool
	// Notify asks for the agent's older, single notification setting, where it has one.
	Notify bool
}

// A Plan is a change to an agent's settings that has not been made yet.
type Plan struct {
	Edits []Edit
	Notes []string // what the user should know about it
}

// An Edit replaces the content of one file.
type Edit struct {
	Path       string
	Before     []byte // nil if the file does not exist
	After      []byte // nil to remove it
	Executable bool
}

// A Setup is the state of our hooks in an agent's settings.
type Setup struct {
	Hooks    *Hooks   // nil if none are installed
	Files    []string // where they are
	Probe    []string // a program and arguments that run the hook just as the agent does
	Problems []string // each says what would keep a hook from firing, and the remedy
}

// An Event is what one hook call asks of us. Each field may be empty.
type Event struct {
	Session string
	Dir     string
	// Transcripts are files or folders that may have grown. They need not exist.
	Transcripts []string
	// Specs tell what only the payload knows.
	Specs []capsule.Spec
	// Call is set before a tool call.
	Call *Call
	// Pass is what the hook prints when it has no objection, for an agent that may take
	// silence for a refusal.
	Pass []byte
	// Starts and Ends mark the edges of a session, or of its resumption.
	Starts, Ends bool
}

// A Call is a tool call that has not run yet.
type Call struct {
	ID      string // as the transcript's spec will have it in CallID; empty if the agent gives none
	AgentID string
	Tool    string
	// Class is shell, read, write, patch, fetch, sql, mcp or empty.
	Class string
	Input json.RawMessage
	// Cosmetic lists top-level keys of Input that do not change what the call does,
	// and that the agent may reword when it tries again. A server heeds only the names
	// that it lists itself.
	Cosmetic []string
	// Fingerprint equals that of the transcript's spec for the same call.
	Fingerprint string
	Mode        string // the agent's permission mode
	// CanAsk says that the agent will put an [Answer] with Ask set to its user, and
	// will not run the call without a yes.
	CanAsk bool
}

// A Gater lets the gate stop its agent's tool calls.
type Gater interface {
	Hooker
	// Reply returns what the hook prints, with exit status 0, to stop a call. To let
	// a call through the hook prints only the event's Pass, so the user's own prompts still apply.
	Reply(a Answer) []byte
	// Class returns the class of a tool, by its name in a transcript or a hook.
	Class(tool string) string
	// Places lists the agent's files and folders that a policy must know.
	Places(m Machine) Places
}

// An Answer stops a call, or puts it to the user.
type Answer struct {
	Ask     bool
	Message string
}

// Places are an agent's own files and folders, as a policy sees them.
type Places struct {
	// Settings are the user's files that decide whether our hooks run.
	Settings []string
	// SettingsNames are slash-separated endings of paths that do so in any project.
	SettingsNames []string
	// Scratch are folders where the agent writes as a matter of course. A * stands
	// for one path element.
	Scratch []string
}

// A Restater's hooks name some calls otherwise than its transcripts do.
type Restater interface {
	// Restate returns a transcript's call as the gate would have been shown it. The
	// tool is "" for a call that fires no hook.
	Restate(tool string, arguments json.RawMessage) (string, json.RawMessage)
}
