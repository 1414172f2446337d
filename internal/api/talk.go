package api

// Talk is all that the page shows of a voice companion. GET /v1/talk gives it, and the
// WebSocket at /v1/talk/socket sends it as a text message whenever it changes.
//
// The socket takes the subprotocols "purser" and "token.SECRET". Its binary messages are
// audio, both ways: mono, 16-bit little-endian, 24 kHz. The page that holds the call sends
// 20 ms at a time without a pause, silence while it is muted. Its text messages are [TalkOrder]s.
type Talk struct {
	// Run differs for each companion. A request is safe to send again only to the same one.
	Run string `json:"run"`
	// Obeyed counts this socket's orders, so that the page knows which the state reflects.
	Obeyed int       `json:"obeyed"`
	Agent  TalkAgent `json:"agent"`
	Call   TalkCall  `json:"call"`
	// Captions are the latest lines of both speakers, oldest first.
	Captions []Caption `json:"captions"`
	// Unsent is what the user has said that was not passed on.
	Unsent   string        `json:"unsent"`
	Requests []TalkRequest `json:"requests"`
	// Holds wait for a person. They are answered through /v1/holds.
	Holds []TalkHold `json:"holds"`
}

// TalkAgent is the agent that is being talked to.
type TalkAgent struct {
	Name    string `json:"name"`
	Product string `json:"product"`
	Session string `json:"session" doc:"Empty until the agent has named it"`
	State   string `json:"state" enum:"unknown,working,needs_operator,turn_finished,failed,exited"`
	Steers  bool   `json:"steers" doc:"A running turn takes requests"`
}

// TalkCall is the call.
type TalkCall struct {
	State string `json:"state" enum:"off,connecting,live,reconnecting"`
	Mine  bool   `json:"mine" doc:"This page holds it"`
	Muted bool   `json:"muted"`
	// Message says in plain words why there is no call, or what went wrong in it.
	Message string  `json:"message"`
	Seconds float64 `json:"seconds" doc:"Billed so far, in this run"`
	Spent   float64 `json:"spent" doc:"Dollars, today"`
	Cap     float64 `json:"cap" doc:"Dollars a day; 0 for none"`
}

// A Caption is one speaker's line.
type Caption struct {
	Speaker string `json:"speaker" enum:"user,voice"`
	Text    string `json:"text"`
}

// A TalkRequest is something that the user has asked of the agent.
type TalkRequest struct {
	ID     string `json:"id"`
	Text   string `json:"text"`
	Source string `json:"source" enum:"spoken,typed,approval"`
	Status string `json:"status" enum:"queued,sent,received,uncertain,failed"`
	Detail string `json:"detail,omitzero"`
}

// A TalkHold is a held call of the session.
type TalkHold struct {
	Hold
	// Word approves the call when the user says it. It is empty unless approving by voice is on.
	Word string `json:"word,omitzero"`
}

// A TalkOrder is what a page asks for. "start" takes the call over from any other page.
type TalkOrder struct {
	Type string `json:"type" enum:"start,end,microphone_lost,mute,unmute,request,send_unsent,discard_unsent"`
	// ID, which the page chooses, makes a request safe to send again.
	ID   string `json:"id,omitzero"`
	Text string `json:"text,omitzero"`
}
