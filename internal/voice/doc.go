// Package voice carries a call between a person and GPT Live about a running coding agent,
// and passes the person's requests on to that agent. docs/talk.md describes it.
package voice
