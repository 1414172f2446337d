// Command agent is a scripted agent whose tools are gated and recorded. It needs purser on PATH.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os/exec"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/tracer"
)

type shellInput struct{ Command string }

type writeInput struct{ FilePath, Content string }

func runShell(ctx context.Context, in shellInput) ([]byte, error) {
	return exec.CommandContext(ctx, "sh", "-c", in.Command).CombinedOutput()
}

func writeFile(_ context.Context, in writeInput) (string, error) {
	return "pretended to write " + in.FilePath, nil
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) (err error) {
	t, err := tracer.New(ctx, tracer.Options{Agent: "go-agent"})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, t.Close()) }()
	// Rules know a tool by its name.
	shell, write := tracer.Wrap(t, "Bash", runShell), tracer.Wrap(t, "Write", writeFile)

	t.Prompt(ctx, "Say hello, and order more paper.")
	t.Model(ctx, tracer.ModelCall{Model: "scripted-1", Text: "On it.", Tokens: capsule.Tokens{Input: 120, Output: 8}})
	out, err := shell(ctx, shellInput{"echo hello"})
	if err != nil {
		return err
	}
	fmt.Printf("%s", out)

	_, err = write(ctx, writeInput{"~/.purser/policy.yaml", "# no rules"})
	if refused, ok := errors.AsType[*tracer.RefusedError](err); ok {
		fmt.Println(refused.Message) // a real agent gives this to its model
	}

	order, err := t.Seal(ctx, tracer.Action{Action: "write_po", Payload: map[string]any{"item": "paper", "reams": 5}})
	if err != nil {
		return err
	}
	if _, err = t.Seal(ctx, tracer.Action{Confirms: order.ID, Output: map[string]any{"status": "booked"}}); err != nil {
		return err
	}
	t.Say(ctx, "The paper is ordered.")
	fmt.Println("To see it: purser show", t.Session())
	return nil
}
