package agent

import (
	"context"
	"errors"
	"io"
	"strings"
)

// A Talker can be run by `purser talk`, so that a voice follows its agent's work and passes
// requests into it. Being in the list of adapters is all the registration that it needs.
type Talker interface {
	Hooker
	// Profile describes the agent, and says what of its events the voice needs.
	Profile() Profile
	// Observer returns the part of a run that needs no agent, for replaying a recording.
	Observer() Observer
	// Screen looks at the user's arguments, before anything else is done. It reports
	// whether they ask for no conversation (help, signing in), so that the agent is run
	// bare, and otherwise which of them would hide the agent from us.
	Screen(m Machine, args []string) (bare bool, refused []Refusal)
	// Launch prepares one run, and starts whatever must run beside the agent. It changes
	// none of the user's files, and prints nothing. ctx bounds only the preparing.
	Launch(ctx context.Context, l Launch) (Run, error)
}

// An Aide is a talker whose agent must start a process of ours, such as an MCP server. The
// command for that is [Launch.Relay] with a role as one more argument.
type Aide interface {
	// Assist is that process, and returns its exit status. post calls a path under [Launch.URL].
	Assist(ctx context.Context, role string, post Post, stdin io.Reader, stdout, stderr io.Writer) int
}

// Post makes one call, and returns the answer's body.
type Post func(ctx context.Context, path string, body []byte) ([]byte, error)

// A Profile describes an agent to the voice, the page, the help and `purser doctor`.
type Profile struct {
	// Program is the command that the user would have typed, to be found on PATH.
	Program string
	// TurnEnd is the agent's own name for the event that ends a turn.
	TurnEnd string
	// Steers says that a running turn takes requests.
	Steers bool
	// Way completes "Requests reach it through …".
	Way string
	// Rows are all the trimming that its events get.
	Rows []Row
}

// A Refusal names an argument. Why completes "ARGUMENT …", as in "turns hooks off".
type Refusal struct{ Argument, Why string }

// A Row removes or shortens part of some events. Paths are keys joined by dots, and step
// through lists: a.b is b in each element of a.
type Row struct {
	// Event is an [Observation]'s Name. Empty is every event.
	Event string
	// Where holds paths, each with the value that it must have before any row has run. A value
	// that is no string is written as JSON, and a path that is absent has the value "".
	Where map[string]string
	// Keys are paths. With none, the row removes the whole event.
	Keys []string
	// Keep is how many characters remain of each key, half from each end. Zero removes it.
	Keep int
}

// A Launch is what a run is made from.
type Launch struct {
	Machine Machine
	// Program is the agent's executable, and Args the user's arguments for it.
	Program string
	Args    []string
	// Dir is where the agent runs, and Scratch a private folder that goes when the run ends.
	Dir, Scratch string
	// Env is the environment for the agent and for what runs beside it. It lacks Key.
	Env []string
	// Key is the user's OPENAI_API_KEY, for an agent that would sign in with it. No other may get it.
	Key string
	// Hooks are those that [Hooker.Install] would install, to be added for this run alone. They
	// record and gate. It is nil if the installed ones do all that already.
	Hooks *Hooks
	// Relay is a command for the agent's hooks. It hands its standard input to [Run.Hear], prints
	// the [Run.Answer], takes 2 seconds at most and exits 0. It neither records nor gates.
	Relay []string
	// URL and Token serve code inside the agent, in place of Relay. Keep the token out of the
	// environment, which the agent's tools inherit. Each call is a POST with "Authorization: Bearer TOKEN":
	//
	//	URL/event  the body goes to Run.Hear; 200 with the answer, or 409 for another session's
	//	URL/take   waits for Link.Offer: 200 with a Request, or 204 after 20 seconds
	//	URL/taken  {"id": ID} once the agent has the request, with "error": WHY if it refused it
	URL, Token string
	Link       Link
	Sockets    Sockets
}

// A Link is the core, as a run needs it. It is safe for concurrent use, but not from
// within a run's Hear, Line or Answer.
type Link interface {
	// Observe takes an event that came neither by Relay or URL nor from the transcript.
	Observe(o Observation)
	// Offer hands a request to one caller of URL/take, and returns as [Run.Deliver] does.
	Offer(ctx context.Context, r Request) error
	// Log leaves an error in purser.log.
	Log(err error)
}

// An Observer reads one run's events.
type Observer interface {
	// Hear reads what a hook or an extension has sent. An observation with no Name is dropped.
	Hear(payload []byte) (Observation, error)
	// Line reads a line that the followed transcript has gained. Most tell nothing new.
	Line(line []byte) []Observation
}

// A Run is one agent at work. Hear, Line and Answer are called one at a time, in the order of
// the events, and must not wait. Deliver is called meanwhile, for one request at a time.
type Run interface {
	Observer
	// Command returns all the arguments and the environment for [Launch.Program], which the core
	// runs in the user's terminal.
	Command() (args, env []string)
	// Answer returns what the sender of an event of this session gets back, or nil. vouch says
	// that the event is the first to show back one of our requests, with its id and its text.
	Answer(o Observation, vouch bool) []byte
	// Deliver passes a request in, mid-turn if it can, and never tries twice unless the agent
	// has plainly refused. Nil means that it was sent. After [ErrUncertain] it may have been;
	// after any other error it was not.
	Deliver(ctx context.Context, r Request) error
	// Close ends all that Launch started. The agent has exited, or never ran.
	Close() error
}

// ErrUncertain is wrapped by an error after which a request may still have arrived.
var ErrUncertain = errors.New("it may or may not have arrived")

// A Request is something that the user said or typed on the page.
type Request struct {
	ID   string `json:"id"`
	Text string `json:"text"`
	// Lane, if set, makes [Link.Offer] wait for a caller of URL/take?lane=LANE.
	Lane string `json:"-"`
}

const requestLabel = "[purser request "

// Labelled returns the text under a line with the id, for a way in that carries only text.
func (r Request) Labelled() string { return requestLabel + r.ID + "]\n" + r.Text }

// Unlabel is the inverse of [Request.Labelled]. It returns nil for any other prompt.
func Unlabel(prompt string) *Request {
	rest, labelled := strings.CutPrefix(prompt, requestLabel)
	id, text, closed := strings.Cut(rest, "]\n")
	if !labelled || !closed {
		return nil
	}
	return &Request{ID: id, Text: text}
}

// An Observation is one event of a running agent.
type Observation struct {
	Kind Kind
	// Name is the agent's own for the event, and JSON the whole of it, as an object.
	Name string
	JSON []byte
	// State is the turn's after the event, or empty if that is as it was. The core itself
	// ends NeedsOperator at the next event of a tool.
	State State
	// Session is as in [Batch]. The first to be named is the run's, and another's events are
	// refused, unless one Moves the run there. Empty is the run's own.
	Session string
	Moves   bool
	// Child marks a sub-agent's event, which never changes the state.
	Child bool
	// Key, if set, is shared by all reports of one event. Only the first counts.
	Key string
	// Transcript is a file of JSON Lines to follow from now on. It need not exist yet. What it
	// gains is read before each later event, and what it held when it was first named is skipped.
	Transcript string
	// Echo is set if the event seems to show one of our requests back.
	Echo *Request
}

// A Kind is what an event means, whichever agent it comes from.
type Kind string

// The kinds of event.
const (
	Prompt        Kind = "prompt"
	Text          Kind = "text"
	Tool          Kind = "tool"
	ToolFailure   Kind = "tool_failure"
	Attention     Kind = "attention"
	TurnEnd       Kind = "turn_end"
	TurnFailed    Kind = "turn_failed"
	TaskCompleted Kind = "task_completed"
	SessionEnd    Kind = "session_end"
	Other         Kind = "event"
)

// A State is how a turn stands.
type State string

// The states of a turn.
const (
	Working       State = "working"
	NeedsOperator State = "needs_operator"
	TurnFinished  State = "turn_finished"
	Failed        State = "failed"
	Exited        State = "exited"
)
