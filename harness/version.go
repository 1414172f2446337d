package harness

import (
	"fmt"
	"strings"

	"golang.org/x/mod/semver"
)

// Compatibility is the range for a harness that is written against this package.
const Compatibility = "purser-harness@^0.1"

const version = "v0.1.0"

// Check reports why this runtime cannot load the harness. A range is purser-harness or
// wake-harness-adapter, an @, and comparisons that must all hold: ^0.1, ~0.1.0, 0.1, or >=0.1 <0.3.
func (i Info) Check() error {
	if i.Name == "" {
		return fmt.Errorf("the harness has no name")
	}
	contract, bounds, _ := strings.Cut(i.Compatibility, "@")
	comparisons := strings.Fields(strings.ReplaceAll(bounds, ",", " "))
	ok := len(comparisons) > 0 && (contract == "purser-harness" || contract == "wake-harness-adapter")
	for _, comparison := range comparisons {
		ok = ok && holds(comparison)
	}
	if !ok {
		return fmt.Errorf("harness %s was written for %q, and this runtime is purser-harness@%s", i.Name, i.Compatibility, version[1:])
	}
	return nil
}

func holds(comparison string) bool {
	number := strings.TrimLeft(comparison, "^~<>=")
	operator, bound := comparison[:len(comparison)-len(number)], "v"+strings.TrimSuffix(number, ".x")
	if !semver.IsValid(bound) {
		return false
	}
	order := semver.Compare(version, bound)
	switch operator {
	case "", "=", "==", "^", "~": // below 1.0, a caret too stays within one minor version
		return order >= 0 && (bound == semver.Major(version) || semver.MajorMinor(bound) == semver.MajorMinor(version))
	case ">=":
		return order >= 0
	case ">":
		return order > 0
	case "<=":
		return order <= 0
	case "<":
		return order < 0
	}
	return false
}
