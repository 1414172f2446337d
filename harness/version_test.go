package harness

import "testing"

func TestCompatibility(t *testing.T) {
	for text, want := range map[string]bool{
		Compatibility: true, "wake-harness-adapter@^0.1": true, "purser-harness@^0.1.0": true, "purser-harness@~0.1": true,
		"purser-harness@0.1.x": true, "purser-harness@>=0.1 <0.3": true, "purser-harness@>=0.0.1,<1": true, "purser-harness@^0": true,
		"purser-harness@^0.2": false, "purser-harness@^0.0.1": false, "purser-harness@^0.1.1": false, "purser-harness@^1": false,
		"purser-harness@>0.1": false, "nonsense@^0.1": false, "purser-harness@": false, "purser-harness@^^0.1": false, "": false,
	} {
		if err := (Info{Name: "h", Compatibility: text}).Check(); (err == nil) != want {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func FuzzCompatibility(f *testing.F) {
	f.Add(Compatibility)
	f.Fuzz(func(t *testing.T, text string) {
		if (Info{Name: "h", Compatibility: text + " <0.1"}).Check() == nil {
			t.Errorf("%q outweighs a bound that does not hold", text)
		}
	})
}
