package testenv

// A Scenario is what the scripted model plays; test/rig/README.md has the format.
type Scenario struct {
	Turns []Turn `json:"turns"`
}

// A Turn is one prompt and the model's replies to it. No prompt of a scenario
// may contain another.
type Turn struct {
	Prompt  string `json:"prompt"`
	Session string `json:"session,omitempty"` // new (the default), resume, fork or subagent
	Steps   []Step `json:"steps,omitempty"`
}

// A Step is one reply of the model.
type Step struct {
	Think string `json:"think,omitempty"`
	Say   string `json:"say,omitempty"`
	Calls []Call `json:"calls,omitempty"`
	// Pause is the seconds between streamed events.
	Pause float64 `json:"pause,omitempty"`
	// Stop is max_tokens, pause_turn or refusal, for a reply that ends early.
	Stop string `json:"stop,omitempty"`
	// Fail is what the first tries get: each an HTTP status, or "cut" for a stream that ends early.
	Fail []any `json:"fail,omitempty"`
}

// A Call is a portable verb in Do with its operands, or an agent's own Tool and Input.
type Call struct {
	ID      string `json:"id"`
	Do      string `json:"do,omitempty"` // shell, write, edit, read or subagent
	Command string `json:"command,omitempty"`
	Path    string `json:"path,omitempty"`
	Content string `json:"content,omitempty"`
	Old     string `json:"old,omitempty"`
	New     string `json:"new,omitempty"`
	Prompt  string `json:"prompt,omitempty"`
	Tool    string `json:"tool,omitempty"`
	Input   any    `json:"input,omitempty"`
	Raw     string `json:"raw,omitempty"` // in place of Input: the arguments as written, JSON or not
}

// Shell returns a step that runs one command. The command really runs.
func Shell(id, command string) Step {
	return Step{Calls: []Call{{ID: id, Do: "shell", Command: command}}}
}

// Use returns a step that calls one tool by its own name.
func Use(id, tool string, input any) Step {
	return Step{Calls: []Call{{ID: id, Tool: tool, Input: input}}}
}

// OneTurn returns a scenario in which the model takes the steps, then says "Done.".
func OneTurn(prompt string, steps ...Step) Scenario {
	all := append(append([]Step{}, steps...), Step{Say: "Done."})
	return Scenario{Turns: []Turn{{Prompt: prompt, Steps: all}}}
}
