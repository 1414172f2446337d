package cli

import (
	"os"
	"os/exec"
	"os/signal"
	"syscall"
)

// catchSignals keeps the signals that an agent should get from ending purser.
func catchSignals() (caught <-chan os.Signal, release func()) {
	signals := make(chan os.Signal, 8)
	for _, s := range passedSignals() {
		if !signal.Ignored(s) { // as under nohup, which the agent then inherits
			signal.Notify(signals, s)
		}
	}
	return signals, func() { signal.Stop(signals) }
}

// signalStatus is how a shell tells of a program that a signal ended.
func signalStatus(s os.Signal) error {
	number, _ := s.(syscall.Signal)
	return exitStatus(128 + int(number))
}

// foreground runs a program on purser's own streams, passes signals on, and returns its
// status as an [exitStatus]. signals is from [catchSignals], or nil.
func foreground(program string, args, env []string, signals <-chan os.Signal) error {
	if signals == nil {
		var release func()
		signals, release = catchSignals()
		defer release()
	}
	cmd := exec.Command(program, args...)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = env, os.Stdin, os.Stdout, os.Stderr
	defer tieToUs(cmd)()
	if err := cmd.Start(); err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- awaitExit(cmd) }()
	for {
		select {
		case err := <-ended:
			return err
		case s := <-signals:
			if !fromKeyboard(s) {
				_ = cmd.Process.Signal(s) // it may just have ended
			}
		}
	}
}
