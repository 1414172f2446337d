package builtin

// Edition identifies the code that judges calls, so that a policy's digest
// changes with it. A test holds it to the source; `go test -update` renews it.
const Edition = "607b8324aebd"
