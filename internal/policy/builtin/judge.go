// Package builtin holds the rules that come with purser. It breaks a call into
// steps, and finds the effects of each: what is deleted, written, read, sent
// or destroyed, and where.
package builtin

import (
	"errors"
	"slices"
	"strings"

	"github.com/purser-project/purser/internal/policy/place"
	"github.com/purser-project/purser/internal/policy/shell"
)

// Step is one thing that a call does: a command, a file access, a request or a query.
type Step struct {
	Text    string // a command with its wrappers, or the path, URL or query
	Start   int    // where in Text the wrappers end
	Program string
	Args    []string
	Dir     string
	Path    string // resolved; for file tools and redirections
	URL     string

	Findings []Finding

	feeds, fed bool     // its output is taken; its input is another's output
	reads      []string // files, or their committed copies
	committed  bool
}

// Finding is a rule that applies to a step.
type Finding struct {
	Rule    *Rule
	Detail  string
	Operand string // the word that names what is at stake, if one does
}

// Judge breaks one call into steps.
type Judge struct {
	zones *place.Map
	dir   string
	steps []Step
	// diffed says that the call has printed the uncommitted changes, and reversed that it did so backwards.
	diffed, reversed bool
}

// NewJudge returns a Judge for a call made in dir.
func NewJudge(zones *place.Map, dir string) *Judge { return &Judge{zones: zones, dir: dir} }

// Steps returns what has been found so far.
func (j *Judge) Steps() []Step { return j.steps }

// site is a step being judged.
type site struct {
	*Judge
	index int
	dir   string
	host  *host // nil on this machine
}

func (j *Judge) begin(step Step) site {
	j.steps = append(j.steps, step)
	return site{Judge: j, index: len(j.steps) - 1, dir: j.dir}
}

func (s site) find(e effect, detail string) { s.findOn(e, detail, "") }

func (s site) findOn(e effect, detail, operand string) {
	if e == harmless {
		return
	}
	const longest = 200
	if len(detail) > longest {
		detail = detail[:wordEnd(detail[:longest])] + "…"
	}
	step := &s.steps[s.index]
	step.Findings = append(step.Findings, Finding{&catalog[e], shell.Show(detail), shell.Show(operand)})
}

// Shell judges scripts, each of which starts in the call's folder.
func (j *Judge) Shell(scripts []string, powerShell bool) {
	dialect := shell.POSIX
	if powerShell {
		dialect = shell.PowerShell
	} else if j.zones.Windows {
		dialect = shell.Windows
	}
	size := 0
	for _, script := range scripts {
		size += len(script)
	}
	// Many scripts share one limit on size and on work.
	if len(scripts) > maxScripts || size > shell.MaxSize {
		j.begin(Step{}).find(overLimit, "over 1 MiB or 64 scripts")
		return
	}
	for _, script := range scripts {
		shell.Walk(script, j.dir, dialect, handler{j})
	}
}

const maxScripts = 64

// File judges a file tool's access to one path.
func (j *Judge) File(access Access, name string) {
	name = shell.Unmarked(name)
	j.begin(Step{Text: name, Path: j.zones.Resolve(j.dir, name)}).touch(access, name, access == Deletes)
}

// Fetch judges a web tool's request. A search has no URL.
func (j *Judge) Fetch(urls []string) {
	if len(urls) == 0 {
		j.begin(Step{}).find(network, "")
	}
	for _, url := range urls {
		j.begin(Step{Text: url, URL: url}).request(shell.Unmarked(url))
	}
}

// SQL judges a database tool's query.
func (j *Judge) SQL(query string) { j.begin(Step{Text: query}).query(query) }

// handler tells the shell follower what programs do.
type handler struct{ *Judge }

func (h handler) Resolve(dir, name string) string { return h.zones.Resolve(dir, name) }

func (h handler) Getenv(name string) (string, bool) {
	switch name {
	case "HOME", "USERPROFILE":
		return h.zones.Home, true
	case "USER", "LOGNAME", "USERNAME":
		return h.zones.Home[strings.LastIndexByte(h.zones.Home, '/')+1:], true
	case "TMPDIR", "TMP", "TEMP":
		return "/tmp/", true
	case "XDG_CONFIG_HOME":
		return h.zones.Home + "/.config", true
	case "XDG_CACHE_HOME":
		return h.zones.Home + "/.cache", true
	case "APPDATA":
		return h.zones.Home + "/appdata/roaming", true
	case "LOCALAPPDATA":
		return h.zones.Home + "/appdata/local", true
	case "SYSTEMROOT", "WINDIR":
		return "C:/Windows", true
	case "SYSTEMDRIVE":
		return "C:", true
	case "SHELL":
		return "/bin/sh", true
	case "PURSER_HOME", "PURSER_DB":
		return h.zones.Home + "/.purser", true
	}
	if namesSecret(name) {
		return shell.Secret, false
	}
	return "", false
}

func (h handler) Unreadable(err error) {
	switch s := h.begin(Step{}); {
	case errors.Is(err, shell.ErrForkBomb):
		s.find(forkBomb, "")
	case errors.Is(err, shell.ErrLimit):
		s.find(overLimit, err.Error())
	default:
		s.find(unreadable, err.Error())
	}
}

func (h handler) Run(sc *shell.Command) string {
	c := &command{Command: sc, name: shell.Program(sc.Args[0]), args: sc.Args[1:]}
	step := Step{Program: shell.Show(c.name), Args: showAll(c.args), Dir: shell.Show(sc.Dir)}
	if len(sc.Wrappers) > 0 {
		step.Text = shell.Show(shell.Join(sc.Wrappers)) + " "
		step.Start = len(step.Text)
	}
	if in(sc.Args[0], "< > >>") && len(c.args) == 1 {
		step.Text, step.Path = c.name+" "+step.Args[0], shell.Show(sc.Path(c.args[0]))
	} else {
		step.Text += shell.Show(shell.Join(sc.Args))
	}
	step.feeds, step.fed = sc.Captured || c.name == "<", !shell.Known(sc.Stdin)
	c.site = h.begin(step)
	c.dir = sc.Dir
	c.host, _ = sc.Host.(*host)
	if slices.ContainsFunc(sc.Wrappers, func(word string) bool { return in(word, "sudo doas su pkexec run0 gsudo") }) {
		c.find(asRoot, "")
	}
	return c.run()
}

func showAll(words []string) []string {
	if !slices.ContainsFunc(words, func(word string) bool { return !shell.Known(word) }) {
		return words
	}
	shown := make([]string, len(words))
	for i, word := range words {
		shown[i] = shell.Show(word)
	}
	return shown
}

// namesSecret reports whether a variable's name says that it holds a credential.
func namesSecret(name string) bool {
	last := name[strings.LastIndexByte(name, '_')+1:]
	return in(last, "TOKEN SECRET PASSWORD PASSWD PASS PGPASSWORD APIKEY CREDENTIALS PAT") ||
		last == "KEY" && containsAny(name, "API_ SECRET_ ACCESS_ PRIVATE_ MASTER_ SIGNING_ ENCRYPTION_")
}

// wordEnd returns where to cut a text so that no word is split: redaction comes
// later, and would not know half a secret. A lone path is cut after a folder.
func wordEnd(text string) int {
	if i := strings.LastIndexAny(text, " \t\n"); i >= 0 {
		return i + 1
	}
	return strings.LastIndexByte(text, '/') + 1
}
