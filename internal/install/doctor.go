package install

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/purser-project/purser/internal/agent"
	"github.com/purser-project/purser/internal/hint"
)

// probeTimeout is generous: a shell's start-up files run too.
const probeTimeout = 10 * time.Second

// A Doctor finds out whether installed hooks work.
type Doctor struct {
	Installer
	// Environ is the environment in which a hook is tried.
	Environ []string
	// FailClosed reads a home's policy, as the gate would.
	FailClosed func(home string) (bool, error)
}

// A Diagnosis is the state of one agent's hooks.
type Diagnosis struct {
	Hooks *agent.Hooks // nil if none are installed, or the settings cannot be read
	Files []string
	// Runs says that the hook was started as the agent starts it, and answered.
	Runs bool
	// Problems each name what keeps a hook from working, and the remedy.
	Problems []string
	Notes    []string
}

// Examine reads an agent's settings and runs the hook that they hold. It changes nothing.
func (d Doctor) Examine(ctx context.Context, a agent.Hooker) Diagnosis {
	setup, err := a.Inspect(d.Machine, d.Dir)
	if err != nil {
		return Diagnosis{Problems: []string{withRemedy(err)}}
	}
	found := Diagnosis{Hooks: setup.Hooks, Files: setup.Files, Problems: setup.Problems}
	if setup.Hooks == nil {
		return found
	}
	again := "run `purser install " + a.Info().Name + "`"
	problem := func(format string, args ...any) {
		found.Problems = append(found.Problems, fmt.Sprintf(format, args...))
	}

	if _, err := os.Stat(setup.Hooks.Program); errors.Is(err, fs.ErrNotExist) {
		problem("the hook's program %s is gone; %s", setup.Hooks.Program, again)
	} else if err := d.probe(ctx, setup.Probe); err != nil {
		problem("the hook %v", withRemedy(hint.Wrap(err, "mend that, or %s", again)))
	} else {
		found.Runs = true
	}
	if err := writable(setup.Hooks.Home); err != nil {
		problem("the hook cannot write to its home: %v; make it writable, or %s with another --home", err, again)
	}
	if setup.Hooks.Gate {
		switch closed, err := d.FailClosed(setup.Hooks.Home); {
		case err != nil:
			problem("the gate denies every call, since it cannot read its policy: %s", withRemedy(err))
		case closed != setup.Hooks.Strict && d.differs(a, *setup.Hooks, closed):
			problem("the policy's fail_mode has changed since the gate was installed; %s", again)
		}
	}
	if !samePath(setup.Hooks.Home, d.Home) {
		found.Notes = append(found.Notes, fmt.Sprintf("The hooks write to %s, but this command reads %s.", setup.Hooks.Home, d.Home))
	}
	return found
}

// differs reports whether the agent's settings can express strictness at all, and
// would change with it.
func (d Doctor) differs(a agent.Hooker, hooks agent.Hooks, strict bool) bool {
	hooks.Strict = strict
	plan, err := a.Install(d.Machine, hooks)
	return err != nil || len(plan.Edits) > 0
}

// probe runs a hook with PURSER_PROBE set, which `purser hook` answers by printing
// the value and doing nothing else.
func (d Doctor) probe(ctx context.Context, args []string) error {
	if len(args) == 0 {
		return errors.New("cannot be tried")
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	token := rand.Text()
	var stdout, stderr head
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir, cmd.WaitDelay = d.Dir, time.Second
	cmd.Env = append(append([]string{}, d.Environ...), "PURSER_PROBE="+token)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader("{}"), &stdout, &stderr
	err := cmd.Run()
	printed := strings.TrimSpace(string(stdout))
	switch {
	case ctx.Err() != nil:
		return fmt.Errorf("did not answer in time (%v)", probeTimeout)
	case err != nil && len(stderr) > 0:
		return fmt.Errorf("fails with %w: %s", err, stderr.firstLine())
	case err != nil:
		return fmt.Errorf("fails with %w", err)
	case !strings.Contains(printed, token):
		return errors.New("runs a program that does not answer as purser does")
	case printed != token:
		// An agent that cannot parse the answer runs the call.
		stray := head(strings.Replace(printed, token, "", 1))
		return fmt.Errorf("prints %q besides its answer, which voids a verdict; the cause may be your shell's start-up files", stray.firstLine())
	}
	return nil
}

// head keeps the beginning of what is written to it.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), 4096-len(*h))]...)
	return len(p), nil
}

func (h *head) firstLine() string {
	line, _, _ := bytes.Cut(bytes.TrimSpace(*h), []byte("\n"))
	return strings.ToValidUTF8(string(line[:min(len(line), 200)]), "")
}

// writable tries to make a file in a home. A missing home is made by the first hook.
func writable(home string) error {
	f, err := os.CreateTemp(home, ".doctor")
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("%s: %w", home, cause.Err)
	}
	_, err = f.Write([]byte{0}) // a full disk still makes empty files
	return errors.Join(err, f.Close(), os.Remove(f.Name()))
}

func withRemedy(err error) string {
	if remedy := hint.Of(err); remedy != "" {
		return err.Error() + "; " + remedy
	}
	return err.Error()
}
