import type { Header } from "./header";

export interface Name {
  agent: string;
  session: string;
}

export const OWN: Name = { agent: "purser", session: "ledger" };

export const sameName = (a: Partial<Name>, b: Partial<Name>): boolean => a.agent === b.agent && a.session === b.session;

/** A key for maps. Either part of a name may hold any character. */
export const nameKey = (name: Name): string => JSON.stringify([name.agent, name.session]);

/** A capsule as a source gives it. Nothing in it is trusted. */
export interface Row {
  sequence: number;
  leaf: number;
  hash: string;
  signature: string;
  /** The signed text, which is empty once erased. */
  canonical: string;
  /** Picks one of an agent-capsule bundle's keys. */
  signedBy?: string;
}

/** What is wrong, and as much of its place as it has. */
export interface Fault extends Partial<Name> {
  sequence?: number;
  reason: string;
  /** A later purser wrote it, so there is no verdict. */
  newer?: boolean;
}

/** What a signed erasure says of one capsule. */
export interface Erased {
  hash: string;
  previous: string;
  kind: string;
  by: string;
  reason: string;
  at: number;
}

/** The verdict on one place in a chain. It has exactly one of header, erased and fault. */
export interface Checked {
  sequence: number;
  /** The index of its row among those given. A missing capsule has none. */
  row?: number;
  key?: string;
  header?: Header;
  erased?: Erased;
  fault?: string;
}

/** What a source says of its keys: a ledger's own chain and checkpoint, or agent-capsule's unsigned list. */
export type Basis =
  | { format: "purser"; checkpoint: string; own: Row[]; partial: boolean; excerpt: boolean }
  | { format: "agent-capsule"; key: string; keys: Record<string, string> };
