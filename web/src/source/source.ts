// Where the page's data comes from: a server, the file that holds the page, or a dropped bundle.
import type { Statement } from "../model/action";
import type { Slot, Summary } from "../model/summary";
import type { Verdict } from "../verify/bundle";
import type { Subtree } from "../verify/log";
import type { Basis, Fault, Name, Row } from "../verify/types";

/** Empty members select all. Times are in milliseconds. */
export interface Filter {
  agent: string;
  project: string;
  since: number;
  until: number;
}

export interface Query extends Filter {
  text: string;
  kind: string;
  /** As agent/id. */
  session: string;
  limit: number;
}

export interface Hit extends Name {
  title: string;
  sequence: number;
  at: number;
  label: string;
  /** In each, the pieces at odd places are the matches. */
  excerpts: string[][];
}

export interface Hold extends Name {
  id: string;
  sequence: number;
  tool: string;
  subject: string;
  arguments: unknown;
  cwd: string;
  reason: string;
  rules: string[];
  expires_at: string;
}

export interface Listing {
  sessions: Summary[];
  /** A file is verified whole. */
  verdict?: Verdict;
}

export interface Source {
  /** The file's name. A server has none. */
  file?: string;
  sessions(pin: string, onProgress: (share: number) => void): Promise<Listing>;
  activity(filter: Filter): Promise<Slot[]>;
  search(query: Query, signal: AbortSignal): Promise<{ hits: Hit[]; more: boolean }>;

  /** The keys and the checkpoint, with the own chain from a sequence on. */
  basis(ownFrom: number): Promise<Basis>;
  /** A session's rows from a sequence on. `next` goes with a page that is not the last. */
  capsules(name: Name, from: number, limit: number): Promise<{ rows: Row[]; next?: number }>;
  proof(name: Name, wanted: Subtree[]): Promise<string[]>;
  /** What the source's own index claims: the session's length, and a fault that its rows do not show. */
  claims(name: Name): Promise<{ length: number; fault?: Fault }>;

  live?: Live;
}

export interface Live {
  /** Hears which chains grew, or `undefined` if any may have. It returns how to stop. */
  watch(onChange: (names: Name[] | undefined) => void, onState: (error: Error | undefined) => void): () => void;
  holds(): Promise<Hold[]>;
  /** The action capsules of the tree that one is in, from all sessions. */
  trail(id: string): Promise<Statement[]>;
  mayAnswer(): Promise<boolean>;
  answer(id: string, approve: boolean, note: string): Promise<void>;
}

const folder = (path: string): string => `${path.replaceAll("\\", "/").replace(/\/$/, "")}/`;

/** Selects as `purser sessions` does. */
export function selects(filter: Filter, session: Summary): boolean {
  const [dir, project] = [folder(session.dir), folder(filter.project)];
  return (
    (!filter.agent || filter.agent === session.agent) &&
    (!filter.project || dir.startsWith(project) || dir.includes(`/${project}`)) &&
    session.endedAt >= filter.since &&
    (!filter.until || session.startedAt <= filter.until)
  );
}

export const within = (filter: Filter, at: number): boolean =>
  at >= filter.since && (!filter.until || at <= filter.until);
