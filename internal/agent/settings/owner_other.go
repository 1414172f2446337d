//go:build !unix

package settings

import (
	"io/fs"
	"os"
)

// keepOwner does nothing where a new file inherits its rights from the folder.
func keepOwner(*os.File, fs.FileInfo) error { return nil }
