// Calls, failures, stops and tokens over time. A bar leads to its sessions.
import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { addCounts, type Counts, noCounts, type Slot } from "../model/summary";
import type { Filter } from "../source/source";
import { brief, midnight, shortDay, whole } from "./format";
import { go, isoDay, link, type Route } from "./route";

const MEASURES: [keyof Counts, string][] = [
  ["calls", "Calls"],
  ["failures", "Failures"],
  ["stops", "Stops"],
  ["tokens", "Tokens"],
];

const DAY = 86_400_000;
const FEWEST_BARS = 14;
const MOST_BARS = 92;

interface Bar extends Counts {
  first: number;
  last: number;
}

/** A bar is a day, or as many whole weeks as keep the bars wide enough to point at. */
function barsOf(slots: Slot[], filter: Filter): { bars: Bar[]; days: number } {
  const dated = slots.filter((slot) => slot.at > 0);
  const latest = dated.reduce((at, slot) => Math.max(at, slot.at), 0);
  const end = midnight(filter.until || (filter.since ? Math.max(latest, Date.now()) : latest) || Date.now());
  const daysBefore = (at: number): number => Math.round((end - midnight(at)) / DAY);
  const span = Math.max(
    daysBefore(filter.since || dated.reduce((at, slot) => Math.min(at, slot.at), end)) + 1,
    FEWEST_BARS,
  );
  const days = span <= MOST_BARS ? 1 : 7 * Math.ceil(span / 7 / MOST_BARS);
  const bars = Array.from({ length: Math.ceil(span / days) }, (_, i) => ({
    ...noCounts(),
    first: midnight(end, 1 - (i + 1) * days),
    last: midnight(end, -i * days),
  }));
  for (const slot of dated) addCounts(bars[Math.floor(daysBefore(slot.at) / days)] ?? noCounts(), slot);
  return { bars: bars.reverse(), days };
}

export function Chart({ slots, filter, route }: { slots: Slot[] | undefined; filter: Filter; route: Route }): VNode {
  const [measure, setMeasure] = useState<keyof Counts>("calls");
  const [pointed, setPointed] = useState<Bar>();
  const { bars, days } = useMemo(() => barsOf(slots ?? [], filter), [slots]);
  const shown = pointed ?? (slots ?? []).reduce(addCounts, noCounts());
  const most = Math.max(...bars.map((bar) => bar[measure]), 1);
  const period = ({ first, last }: Bar): string =>
    days === 1 ? shortDay(first) : `${shortDay(first)} to ${shortDay(last)}`;
  const choose = ({ first, last }: Bar): void => {
    setPointed(undefined);
    go(link(route.view, route.query, { time: days === 1 ? isoDay(first) : `${isoDay(first)}..${isoDay(last)}` }));
  };
  return (
    <section class={`chart of-${measure}`} aria-label="Activity" aria-busy={!slots}>
      <div class="measures">
        {MEASURES.map(([name, label]) => (
          <button
            key={name}
            type="button"
            class={`of-${name}`}
            aria-pressed={name === measure}
            onClick={() => setMeasure(name)}
          >
            {label} <b>{slots ? brief(shown[name]) : "…"}</b>
          </button>
        ))}
      </div>
      <div class="bars">
        <span class="scale">{brief(most)}</span>
        {bars.map((bar) =>
          bar[measure] === 0 ? (
            <span key={bar.first} class="bar" />
          ) : (
            <button
              key={bar.first}
              type="button"
              class="bar"
              aria-label={`${period(bar)}: ${whole(bar[measure])} ${measure}`}
              onClick={() => choose(bar)}
              onPointerEnter={() => setPointed(bar)}
              onPointerLeave={() => setPointed(undefined)}
              onFocus={() => setPointed(bar)}
              onBlur={() => setPointed(undefined)}
            >
              <i style={{ height: `${(100 * bar[measure]) / most}%` }} />
            </button>
          ),
        )}
      </div>
      <p class="axis">
        <span>{shortDay(bars[0]?.first ?? 0)}</span>
        <b>{pointed ? period(pointed) : days === 1 ? "by day" : days === 7 ? "by week" : `by ${days / 7} weeks`}</b>
        <span>{shortDay(bars.at(-1)?.last ?? 0)}</span>
      </p>
    </section>
  );
}
