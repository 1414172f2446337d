// All of a view is in the address's fragment, so links work in a file too.
import type { Filter } from "../source/source";
import type { Name } from "../verify/types";
import { midnight } from "./format";

export interface Route {
  view: string;
  name?: Name;
  sequence?: number;
  query: URLSearchParams;
}

function decoded(part: string): string {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

export function currentRoute(): Route {
  const [path = "", ...query] = location.hash.slice(2).split("?");
  const [view = "", agent, session, sequence = ""] = path.split("/").map(decoded);
  return {
    view,
    name: view === "session" && agent && session ? { agent, session } : undefined,
    sequence: /^\d+$/.test(sequence) ? Number(sequence) : undefined,
    query: new URLSearchParams(query.join("?")),
  };
}

const encoded = (part: string): string => encodeURIComponent(part.toWellFormed());

export function sessionLink({ agent, session }: Name, sequence?: number, inspect = false): string {
  const capsule = sequence === undefined ? "" : `/${sequence}${inspect ? "?capsule" : ""}`;
  return `#/session/${encoded(agent)}/${encoded(session)}${capsule}`;
}

export function link(view: string, query: URLSearchParams, changes: Record<string, string> = {}): string {
  const kept = Object.entries({ ...Object.fromEntries(query), ...changes }).filter(([, value]) => value);
  return `#/${view}${kept.length > 0 ? "?" : ""}${new URLSearchParams(kept)}`;
}

export function go(to: string, replace = false): void {
  if (replace) location.replace(to);
  else location.hash = to;
}

export const PERIODS = { today: "Today", yesterday: "Yesterday", "7d": "Last 7 days", "30d": "Last 30 days" };

export const isoDay = (at: number): string =>
  new Date(at - new Date(at).getTimezoneOffset() * 60_000).toISOString().slice(0, 10);

/** `time` is one of PERIODS, a day as 2026-03-02, or two days joined by "..". */
function period(time: string): [since: number, until: number] {
  const now = Date.now();
  if (time === "today") return [midnight(now), 0];
  if (time === "yesterday") return [midnight(now, -1), midnight(now) - 1];
  if (/^\d{1,4}d$/.test(time)) return [midnight(now, 1 - Number.parseInt(time, 10)), 0];
  const [first = 0, last = first] = time.split("..").map((day) => Date.parse(`${day}T00:00`) || 0);
  return first > 0 && last > 0 ? [first, midnight(last, 1) - 1] : [0, 0];
}

export function filterOf(query: URLSearchParams): Filter {
  const [since, until] = period(query.get("time") ?? "");
  return { agent: query.get("agent") ?? "", project: query.get("project") ?? "", since, until };
}
