// Sums a session up from its checked capsules.
import type { Checked, Fault, Name } from "../verify/types";
import { failed, type Group, Timeline } from "./timeline";

export interface Counts {
  calls: number;
  failures: number;
  /** Calls that the gate denied or held. */
  stops: number;
  tokens: number;
}

export const noCounts = (): Counts => ({ calls: 0, failures: 0, stops: 0, tokens: 0 });

export function addCounts(sum: Counts, more: Counts): Counts {
  for (const name of ["calls", "failures", "stops", "tokens"] as const) sum[name] += more[name];
  return sum;
}

/** What happened in a quarter of an hour, which lies within one day in every time zone. */
export interface Slot extends Counts {
  at: number;
}

const QUARTER = 900_000;

/** A row of the list of sessions. Times are in milliseconds. */
export interface Summary extends Name, Counts {
  title: string;
  dir: string;
  startedAt: number;
  endedAt: number;
  capsules: number;
  /** Known only where the capsules were read. */
  slots?: Slot[];
  fault?: Fault;
}

export function tally(name: Name, checked: Checked[], groups: Group[]): Summary {
  const summary: Summary = { ...name, ...noCounts(), title: "", dir: "", startedAt: 0, endedAt: 0, capsules: 0 };
  const slots = new Map<number, Slot>();
  const slot = (microseconds: number): Slot => {
    const at = Math.floor(microseconds / 1000 / QUARTER) * QUARTER;
    return slots.get(at) ?? (slots.set(at, { at, ...noCounts() }).get(at) as Slot);
  };
  for (const group of groups) {
    if (group.end) slot(group.at).calls++;
    if (failed(group)) slot(group.at).failures++;
    if (!group.at) continue;
    summary.startedAt = Math.min(summary.startedAt || Infinity, group.at / 1000);
    summary.endedAt = Math.max(summary.endedAt, group.at / 1000);
  }
  for (const { header, row } of checked) {
    if (row !== undefined) summary.capsules++;
    if (!header) continue;
    if (!header.subAgent) summary.title ||= header.asks;
    summary.dir ||= header.dir;
    const counts = slot(header.at || summary.endedAt * 1000);
    counts.tokens += header.tokens;
    if (header.kind === "decision" && header.status !== "success") counts.stops++;
  }
  summary.slots = [...slots.values()];
  for (const counts of summary.slots) addCounts(summary, counts);
  return summary;
}

export function summarise(name: Name, checked: Checked[], fault: Fault | undefined): Summary {
  const timeline = new Timeline();
  for (const capsule of checked) timeline.add(capsule);
  return { ...tally(name, checked, timeline.list()), fault };
}
