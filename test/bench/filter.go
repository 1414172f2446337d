package main

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/purser-project/purser/internal/voice/replay"
)

// voiceFilter counts bytes, so it needs neither the binary nor a second run.
func voiceFilter(b *bench) {
	const name = "Sent to the voice, of the recorded events' bytes"
	dir := filepath.Join("..", "shared", "data", "recorded")
	if _, err := os.Stat(dir); err != nil {
		b.table.skip(name, "the repository has only some of the recordings")
		return
	}
	results, err := replay.All(dir)
	check(err)
	var agents, shares, lost []string
	raw, sent, wanted := map[string]float64{}, map[string]float64{}, 0
	for _, r := range results {
		if raw[r.Agent] == 0 {
			agents = append(agents, r.Agent)
		}
		for _, key := range []string{r.Agent, "all"} {
			raw[key], sent[key] = raw[key]+float64(r.Raw), sent[key]+float64(len(r.Sent))
		}
		wanted, lost = wanted+r.Wanted, append(lost, r.Lost...)
	}
	for _, agent := range agents {
		shares = append(shares, agent+" "+percent(sent[agent]/raw[agent]))
	}
	b.table.atMost(name, sent["all"]/raw["all"], 0.25, percent, strings.Join(shares, ", ")+"; "+size(raw["all"])+" in all")
	b.table.atLeast("Commands, errors and replies kept", float64(wanted-len(lost))/float64(wanted), 1, percent, strings.Join(append(lost, "of "+count(wanted)), "; "))
}
