package settings

import (
	"flag"
	"testing"

	_ "pgregory.net/rapid" // defines the flag
)

// TestMain seeds the property tests. -rapid.seed tries other cases.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}
