package builtin

// Edition identifies the code that judges calls, so that a policy's digest
// changes with it. A test holds it to the source; `go test -update` renews it.
const Edition = "0ff07d6f8eb8"
