package test

import (
	"strings"
	"testing"

	"github.com/purser-project/purser/capsule"
	"github.com/purser-project/purser/internal/testenv"
)

func TestTheOpenTelemetrySDKExportsToUs(t *testing.T) {
	python, host := testenv.SDKPython(t), newAccount(t)
	address, _ := host.serve("0")
	bot := host.with("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT="+address+"/v1/traces",
		"OTEL_EXPORTER_OTLP_TRACES_HEADERS=Authorization=Bearer%20"+host.run("token", "create", "ada"))
	for i, compression := range []string{"none", "gzip"} {
		cmd := bot.with("OTEL_EXPORTER_OTLP_COMPRESSION="+compression).command(python, testenv.Root(t, "examples", "opentelemetry", "weather.py"))
		if out, err := cmd.CombinedOutput(); err != nil || len(out) > 0 { // an export that fails only logs
			t.Fatalf("%v\n%s", err, out)
		}
		runs, got := int64(i+1), host.sessions()
		want := capsule.Tokens{Input: 250 * runs, Output: 32 * runs, CacheRead: 100 * runs}
		if len(got) != 1 || got[0].Agent != "weather-bot" || got[0].Tokens != want || got[0].ToolCalls != 2*runs || got[0].Failed != runs {
			t.Fatalf("with compression %s: %+v", compression, got)
		}
	}
	shown := host.run("show", "trip-1")
	for text, want := range map[string]int{
		"too late to gate": 1, "> Will it snow": 2, "✓ forecast": 2, "LookupError: no forecast for Atlantis": 2, "< In Oslo, yes.": 2,
	} {
		if strings.Count(shown, text) != want {
			t.Errorf("want %q %d times in:\n%s", text, want, shown)
		}
	}
	host.run("verify")
}
