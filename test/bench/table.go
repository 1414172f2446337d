package main

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// A table prints each result as it comes.
type table struct{ missed bool }

// A unit writes a figure or its target.
type unit func(float64) string

func times(x float64) string   { return digits(x) + "×" }
func percent(x float64) string { return digits(100*x) + "%" }
func size(x float64) string {
	if x >= 1e9 {
		return digits(x/1e9) + " GB"
	}
	return digits(x/1e6) + " MB"
}

func span(d time.Duration) string {
	if d >= time.Second {
		return digits(d.Seconds()) + " s"
	}
	return digits(d.Seconds()*1000) + " ms"
}

// digits rounds to three significant ones.
func digits(x float64) string {
	x, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'g', 3, 64), 64)
	if x >= 1000 {
		return count(int(x))
	}
	return strconv.FormatFloat(x, 'f', -1, 64)
}

func count(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", count(n/1000), n%1000)
}

// atLeast and atMost add a row. from names the raw figures, and may be empty.
func (t *table) atLeast(name string, got, target float64, u unit, from string) {
	t.add(name, u(got), from, "at least "+u(target), got >= target)
}

func (t *table) atMost(name string, got, target float64, u unit, from string) {
	t.add(name, u(got), from, "at most "+u(target), got <= target)
}

func (t *table) add(name, figure, from, target string, met bool) {
	if from != "" {
		figure += " (" + from + ")"
	}
	result := "met"
	if !met {
		result, t.missed = "**missed**", true
	}
	t.row(name, figure, target, result)
}

func (t *table) skip(name, reason string) {
	t.row(name, reason, "", "not measured")
}

func (t *table) begin() { fmt.Print("| Measure | Figure | Target | Result |\n|---|---|---|---|\n") }

func (t *table) row(cells ...string) { fmt.Printf("| %s |\n", strings.Join(cells, " | ")) }
