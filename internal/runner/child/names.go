package child

import "slices"

// Names lists the harnesses that can be found without starting anything, which leaves out Python's.
func (f *Finder) Names() (names []string) {
	for _, h := range f.BuiltIn {
		names = append(names, h.Info().Name)
	}
	for _, e := range f.programs() {
		if !slices.Contains(names, e.Name) {
			names = append(names, e.Name)
		}
	}
	return names
}
