package voice

import (
	"context"
	"strconv"
	"time"

	"github.com/purser-project/purser/internal/ledger"
)

// Price is what a minute of a call costs in dollars, silence included.
const Price = 0.05

// The register voice/usage/DATE has the seconds of all calls on that local day.
const usagePrefix = "voice/usage/"

// A Day is what calls have cost on one day.
type Day struct {
	Date    string  `json:"date"`
	Seconds float64 `json:"seconds"`
	Dollars float64 `json:"dollars"`
}

func dollars(seconds float64) float64 { return seconds / 60 * Price }

// Usage returns the days on which there were calls, oldest first.
func Usage(view *ledger.Reader) (days []Day, err error) {
	registers, err := view.Registers(usagePrefix, "")
	for _, register := range registers {
		seconds, _ := strconv.ParseFloat(string(register.Value), 64) // we wrote it
		days = append(days, Day{register.Name[len(usagePrefix):], seconds, dollars(seconds)})
	}
	return days, err
}

func today() string { return time.Now().Format(time.DateOnly) }

// A meter counts billed seconds.
type meter struct {
	run      float64 // since purser talk began
	stored   float64 // today, by all processes, as last read
	unstored float64
	day      string // which today was then
}

func (m *meter) add(seconds float64) { m.run, m.unstored = m.run+seconds, m.unstored+seconds }

func (m *meter) spent() float64 { return dollars(m.stored + m.unstored) }

// storeUsage adds our seconds to the day's, and learns of others'.
func (c *Companion) storeUsage() {
	c.storing.Lock()
	defer c.storing.Unlock()
	c.mu.Lock()
	ours, date := c.meter.unstored, today()
	c.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	for {
		var day ledger.Register
		err := c.o.Ledger.View(ctx, func(view *ledger.Reader) (err error) {
			day, err = view.Register(usagePrefix + date)
			return err
		})
		seconds, _ := strconv.ParseFloat(string(day.Value), 64) // a new day has none
		if seconds += ours; err == nil && ours > 0 {
			var results []ledger.Result
			day.Value = strconv.AppendFloat(nil, seconds, 'f', 3, 64)
			if results, err = c.o.Ledger.Append(ctx, ledger.Write{Swaps: []ledger.Swap{ledger.Swap(day)}}); err == nil && results[0].Conflict {
				continue
			}
		}
		if err != nil {
			c.o.Log.Warn("could not store the call's usage", "error", err)
			return
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.meter.stored, c.meter.unstored = seconds, max(c.meter.unstored-ours, 0)
		if c.meter.day != date {
			c.meter.day = date
			c.changed()
		}
		return
	}
}
