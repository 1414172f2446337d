package server_test

import (
	"fmt"
	"testing"

	"github.com/purser-project/purser/internal/api"
	"github.com/purser-project/purser/internal/ledger/ledgertest"
)

func TestActivityCountsEachCallOnceWhenItHappened(t *testing.T) {
	ledgertest.OnEachStore(t, func(t *testing.T) {
		ada := start(t).as("ada", api.Admin)
		counts := func(query string) (text string) {
			for _, s := range ok[api.Activity](ada, "GET /v1/activity"+query, nil).Slots {
				text += fmt.Sprintf("%s %d/%d/%d/%d; ", s.At.UTC().Format("02 15:04"), s.Calls, s.Failures, s.Stops, s.Tokens)
			}
			return text
		}
		equal(t, "an empty ledger", counts(""), "")
		ok[api.BatchResult](ada, "POST /v1/writes", `{"writes":[{"agent":"bot","session":"s","origin":"transcript","specs":[
			{"key":"a","tool":"run","timestamp":"2026-03-01T23:50:00Z","usage":{"input":5,"cache_read":2}},
			{"key":"undated","tool":"run","result":"ok"}]}]}`)
		equal(t, "at first", counts(""), "01 23:45 2/0/0/7; ")
		ok[api.BatchResult](ada, "POST /v1/writes", `{"writes":[{"agent":"bot","session":"s","origin":"transcript","specs":[
			{"key":"a","tool":"run","timestamp":"2026-03-02T00:10:00Z","result":"no","success":false}]}]}`)
		equal(t, "past midnight", counts(""), "01 23:45 1/0/0/7; 02 00:00 1/1/0/0; ")
		equal(t, "one day", counts("?until=2026-03-01T23:59:59Z"), "01 23:45 1/0/0/7; ")
		equal(t, "another agent", counts("?agent=other"), "")

		ok[api.Decision](ada, "POST /v1/decisions", shell("gated", "git push --force"))
		equal(t, "stops", ok[api.Activity](ada, "GET /v1/activity?since=2026-03-03T00:00:00Z", nil).Slots[0].Stops, 1)
	})
}
