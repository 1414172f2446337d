package cli

import (
	"errors"
	"fmt"
	"html"
	"os"
	"os/exec"
	"runtime"
	"time"

	"github.com/purser-project/purser/internal/hint"
)

// redirectLife is how long a browser has to start.
const redirectLife = 30 * time.Second

// browse shows a link in the user's browser, and returns how to clean up early.
func (a *app) browse(home, link string) (clean func()) {
	if link == "" {
		a.warn(hint.Wrap(errors.New("a browser cannot reach a socket"), "add --listen PORT"))
		return func() {}
	}
	clean, opened := openBrowser(home, link)
	go func() {
		if err := <-opened; err != nil {
			a.warn(err)
		}
	}()
	return clean
}

// openBrowser reports once the opener has ended. Every user can read a command line, so the
// browser gets a private file that leads on to the link.
func openBrowser(home, link string) (clean func(), opened <-chan error) {
	clean = func() {}
	f, err := os.CreateTemp(home, "open-*.html")
	if err == nil {
		clean = func() { _ = os.Remove(f.Name()) }
		time.AfterFunc(redirectLife, clean)
		_, err = fmt.Fprintf(f, `<!doctype html><title>purser</title><meta http-equiv="refresh" content="0;url=%s">`, html.EscapeString(link))
		err = errors.Join(err, f.Close())
	}
	outcome := make(chan error, 1)
	go func() {
		if err == nil {
			err = opener(f.Name()).Run()
		}
		if err != nil {
			err = hint.Wrap(fmt.Errorf("no browser was opened: %w", err), "open the link yourself, or set $BROWSER")
		}
		outcome <- err
	}()
	return clean, outcome
}

func opener(path string) *exec.Cmd {
	switch browser := os.Getenv("BROWSER"); {
	case browser != "":
		return exec.Command(browser, path)
	case runtime.GOOS == "darwin":
		return exec.Command("open", path)
	case runtime.GOOS == "windows":
		return exec.Command("rundll32", "url.dll,FileProtocolHandler", path)
	}
	return exec.Command("xdg-open", path)
}
