//go:build !unix

package child

import "os"

// Here any write to a pipe may wait, so none is made at once.

func writeNow(*os.File, []byte) int { return 0 }

func linger(*os.File) {}
