package actions

import (
	"crypto/ed25519"
	"encoding/hex"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"github.com/purser-project/purser/action"
	"github.com/purser-project/purser/internal/verify/signature"
)

// Options are what the one who checks brings along.
type Options struct {
	Keys            []ed25519.PublicKey // if any, one of them must have signed each capsule
	Payload, Output []byte              // disclosed, if not nil
}

// A Result is the verdict on one capsule.
type Result struct {
	OK       bool           `json:"ok"`        // with its envelope and disclosures
	Class1   bool           `json:"class1_ok"` // without them
	ID       *string        `json:"capsule_id"`
	Findings []Finding      `json:"findings"`
	Derived  action.Derived `json:"derived"`
	Signer   string         `json:"signer,omitempty"`
	// Disclosed names the digests that a disclosed payload or output matches.
	Disclosed []string `json:"disclosed,omitempty"`
}

// A Finding is an [action.Finding] as it is printed.
type Finding struct {
	Check    *int   `json:"check"`
	Severity string `json:"severity"`
	Code     string `json:"code"`
	Detail   string `json:"detail"`
}

// A Report is the verdict on a store.
type Report struct {
	OK       bool      `json:"ok"`
	Results  []Result  `json:"results"`
	Findings []Finding `json:"findings"` // about no one capsule
	Skipped  int       `json:"skipped"`  // bookkeeping lines
	store    *Store
}

// Place returns where the capsule of a result is.
func (r *Report) Place(i int) string { return r.store.places[i].String() }

// Verify checks one capsule, which may come wrapped with its disclosures.
func Verify(data []byte, o Options) Result {
	text := utf8Of(data)
	disclosures := o.disclosures()
	var faults []Finding
	if members := membersOf(text); members["capsule"] != nil && members["capsule_id"] == nil {
		text = members["capsule"]
		enclosed, more := enclosedIn(members["disclosures"])
		disclosures, faults = append(disclosures, enclosed...), more
	}
	checked := action.Verify(text)
	r := resultOf(&checked, o.Keys)
	for _, d := range disclosures {
		if !d.match(text, &r) {
			faults = append(faults, d.mismatch(text))
		}
	}
	r.Findings, r.OK = append(r.Findings, faults...), r.OK && len(faults) == 0
	return r
}

// Verify checks the store. What is disclosed must match at least one of its capsules.
func (s *Store) Verify(o Options) *Report {
	checked := action.VerifyStore(s.texts)
	report := &Report{Results: make([]Result, len(checked)), Skipped: s.skipped, store: s}
	var workers sync.WaitGroup
	cores := runtime.GOMAXPROCS(0)
	for first := range cores {
		workers.Go(func() {
			for i := first; i < len(checked); i += cores {
				report.Results[i] = resultOf(&checked[i], o.Keys)
			}
		})
	}
	workers.Wait()
	for _, d := range o.disclosures() {
		found := false
		for i, text := range s.texts {
			found = d.match(text, &report.Results[i]) || found
		}
		if !found {
			report.Findings = append(report.Findings, d.mismatch(nil))
		}
	}
	report.OK = len(report.Findings) == 0 && !slices.ContainsFunc(report.Results, func(r Result) bool { return !r.OK })
	return report
}

func resultOf(checked *action.Result, keys []ed25519.PublicKey) Result {
	r := Result{OK: checked.OK, Class1: checked.OK, Derived: checked.Derived}
	if checked.ID != "" {
		r.ID = &checked.ID
	}
	for i, f := range checked.Findings {
		r.Findings = append(r.Findings, Finding{nil, f.Severity, f.Code, f.Detail})
		if f.Check != 0 {
			r.Findings[i].Check = &checked.Findings[i].Check
		}
	}
	refuse := func(f Finding) { r.OK, r.Findings = false, append(r.Findings, f) }
	key, err := checked.SignerWith(signature.Holds)
	r.Signer = hex.EncodeToString(key)
	switch {
	case err != nil:
		refuse(fault("envelope_invalid", "%v", err))
	case len(keys) == 0 || r.ID == nil:
	case key == nil:
		refuse(fault("envelope_missing", "the capsule is not signed"))
	case !slices.ContainsFunc(keys, func(k ed25519.PublicKey) bool { return k.Equal(key) }):
		refuse(fault("envelope_key_untrusted", "it is signed by %s, which is not a key that was given", r.Signer))
	}
	return r
}

func fault(code, format string, args ...any) Finding {
	return Finding{Severity: "error", Code: code, Detail: fmt.Sprintf(format, args...)}
}
