package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/purser-project/purser/internal/hint"
)

// home is the commands' $HOME. Like /tmp, it is empty at the start of each.
const home = "/run/home"

// scratchSize bounds each folder that is kept in memory.
const scratchSize = "1073741824"

// A bubblewrap is the program, and what its version can do.
type bubblewrap struct {
	path   string
	recent bool // 0.8 or later
	byFile bool // it can mount what a descriptor holds: 0.10, and older ones with its security fix
}

var probed struct {
	sync.Mutex
	found *bubblewrap
}

// Probe reports why this machine has no sandbox. Success is remembered.
func Probe(ctx context.Context) error {
	_, err := probe(ctx)
	return err
}

func probe(ctx context.Context) (*bubblewrap, error) {
	probed.Lock()
	defer probed.Unlock()
	if probed.found != nil {
		return probed.found, nil
	}
	const otherwise = "; or pass --no-sandbox to let commands do all that you can"
	if runtime.GOOS != "linux" {
		return nil, hint.Wrap(errors.New("there is no sandbox: it needs Linux"), "run purser in a Linux virtual machine"+otherwise)
	}
	path, err := exec.LookPath("bwrap")
	if err != nil {
		return nil, hint.Wrap(errors.New("there is no sandbox: bubblewrap (bwrap) is not on PATH"),
			"install it, as with `apt install bubblewrap` or `dnf install bubblewrap`"+otherwise)
	}
	// PATH may begin with a project's own folder, where a command could have left a bwrap.
	if system, err := exec.LookPath("/usr/bin/bwrap"); err == nil {
		path = system
	}
	found, err := try(ctx, path)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	} else if err != nil {
		return nil, hint.Wrap(fmt.Errorf("there is no sandbox: %w", err),
			"allow user namespaces (the sysctl user.max_user_namespaces; on Ubuntu, an AppArmor profile for bwrap; "+
				"in a container, its seccomp profile)"+otherwise)
	}
	probed.found = found
	return found, nil
}

func try(ctx context.Context, path string) (*bubblewrap, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	help, _ := exec.CommandContext(ctx, path, "--help").Output()
	var failure error
	for _, recent := range [...]bool{true, false} {
		w := &bubblewrap{path, recent, bytes.Contains(help, []byte("--ro-bind-fd"))}
		cmd := exec.CommandContext(ctx, path, append(w.base(), "/bin/sh", "-c", ":")...)
		cmd.Env = []string{}
		said, err := cmd.CombinedOutput()
		if err == nil {
			return w, nil
		}
		failure = errors.New(cmp.Or(strings.TrimSpace(string(said)), path+": "+err.Error()))
	}
	return nil, failure
}

// system lists what programs need. Most of /etc is left out: root could read its
// secrets with no capability, as their owner.
func system() []string {
	paths := strings.Fields("/usr /bin /sbin /lib /lib32 /lib64 /libx32 /nix/store")
	for name := range strings.FieldsSeq(`alternatives ld.so.cache ld.so.conf ld.so.conf.d passwd group nsswitch.conf hosts
		localtime timezone os-release protocols services mime.types fonts terminfo ssl/certs ssl/openssl.cnf pki/ca-trust
		pki/tls/certs crypto-policies java`) {
		paths = append(paths, "/etc/"+name)
	}
	java, _ := filepath.Glob("/etc/java-*")
	return append(paths, java...)
}

// base returns the arguments that every sandbox has.
func (w *bubblewrap) base() []string {
	args := []string{"--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--die-with-parent", "--hostname", "sandbox"}
	if w.recent {
		args = append(args, "--disable-userns")
	}
	for _, path := range system() {
		if target, err := os.Readlink(path); err == nil && filepath.Dir(path) == "/" {
			args = append(args, "--symlink", target, path)
		} else {
			args = append(args, "--ro-bind-try", path, path)
		}
	}
	// Root owns the kernel's settings in /proc, and needs no capability to change them.
	args = append(args, "--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev")
	for _, dir := range [...]string{"/tmp", "/dev/shm", home} {
		if w.recent {
			args = append(args, "--size", scratchSize)
		}
		args = append(args, "--tmpfs", dir)
	}
	return append(args, "--remount-ro", "/dev")
}
