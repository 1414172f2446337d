// Reads a bundle's files into rows, and judges only their shape.
import { fromBase64 } from "./crypto";
import { isCount, isObject, type Members, object, parseStrictly, text } from "./json";
import { type Basis, type Name, nameKey, OWN, type Row, sameName } from "./types";

/** A bundle's files by their paths. */
export type Files = Map<string, Uint8Array>;

export const MANIFEST = "purser/manifest.json";
export const INDEX = "index.json";
const META = "meta.json";

/** There is no verdict, and the message says why. */
export class Unreadable extends Error {}
export class Newer extends Error {}

export interface Run {
  sequence: number;
  leaf: number;
  count: number;
}

export interface Listed extends Name {
  file: string;
  proof: string;
}

export interface Chain {
  rows: Row[];
  runs: Run[];
  proof: string[];
  /** A fault of the chain as a whole, which comes before any of its capsules. */
  fault?: string;
  /** Where the file and its runs stop having the same capsules. */
  uneven?: { sequence: number; reason: string };
}

export function readFile(files: Files, path: string): Members | undefined {
  const bytes = files.get(path);
  if (!bytes) return undefined;
  try {
    const value = parseStrictly(new TextDecoder("utf-8", { fatal: true }).decode(bytes));
    if (isObject(value)) return value;
  } catch (error) {
    throw new Unreadable(`${path} is not valid JSON: ${(error as Error).message}`);
  }
  throw new Unreadable(`${path} is not a JSON object`);
}

/** Returns a member that is absent, null or of the type of `empty`. */
function member<T>(of: unknown, name: string, empty: T, path: string): T {
  const value = object(of)[name] ?? empty;
  const fits = typeof value === typeof empty && Array.isArray(value) === Array.isArray(empty);
  if ((of === null || isObject(of)) && fits && (typeof value !== "number" || Number.isInteger(value)))
    return value as T;
  throw new Unreadable(`${path} has no proper "${name}"`);
}

export function readHashes(proof: unknown, path: string): string[] {
  const hashes = member<unknown[]>(proof, "hashes", [], path).map(text);
  if (hashes.some((hash) => fromBase64(hash)?.length !== 32)) throw new Unreadable(`${path} has a malformed hash`);
  return hashes;
}

export interface Indexed {
  id: string;
  tool: string;
  length: number;
  head: string;
}

/** Reads agent-capsule's index, which purser's bundles have too. */
export function readIndex(files: Files): { key: string; chains: Indexed[] } | undefined {
  const index = readFile(files, INDEX);
  if (!index) return undefined;
  const chains = member<unknown[]>(index, "chains", [], INDEX).map((chain) => ({
    id: member(chain, "id", "", INDEX),
    tool: member(chain, "tool", "", INDEX),
    length: member(chain, "length", 0, INDEX),
    head: member(chain, "head_hash", "", INDEX),
  }));
  return { key: member(index, "public_key", "", INDEX), chains };
}

function readRows(file: Members, path: string): Row[] {
  return member<unknown[]>(file, "capsules", [], path).map((capsule, sequence) => ({
    sequence,
    leaf: -1,
    hash: member(capsule, "hash", "", path),
    signature: member(capsule, "signature", "", path),
    canonical: member(capsule, "canonical", "", path),
    signedBy: member(capsule, "signed_by", "", path),
  }));
}

function orderly(runs: Run[]): boolean {
  let end = { sequence: 0, leaf: 0 };
  for (const { sequence, leaf, count } of runs) {
    if (![sequence, leaf, count].every(isCount) || count < 1 || sequence < end.sequence || leaf < end.leaf)
      return false;
    end = { sequence: sequence + count, leaf: leaf + count };
  }
  return runs.length > 0;
}

/** Gives each row its sequence and leaf. */
function place(chain: Chain): void {
  let i = 0;
  let sequence = 0;
  for (const run of chain.runs) {
    for (let n = 0; n < run.count; n++) {
      const row = chain.rows[i++];
      if (!row) {
        chain.uneven = { sequence: run.sequence + n, reason: "it is missing: the chain is cut short" };
        return;
      }
      row.sequence = run.sequence + n;
      row.leaf = run.leaf + n;
    }
    sequence = run.sequence + run.count;
  }
  if (chain.rows.splice(i).length > 0) chain.uneven = { sequence, reason: "the checkpoint does not cover it" };
}

/** A bundle of purser's or of agent-capsule's. Chains are read when they are asked for. */
export class Bundle {
  readonly manifest?: Members;
  /** In one of purser's, the own chain comes first. */
  readonly listed: Listed[];

  constructor(readonly files: Files) {
    this.manifest = readFile(files, MANIFEST);
    this.listed = this.manifest ? listOurs(this.manifest) : listTheirs(readIndex(files)?.chains);
  }

  get sessions(): Listed[] {
    return this.manifest ? this.listed.slice(1) : this.listed;
  }

  basis(): Basis {
    if (!this.manifest) {
      const index = object(readFile(this.files, INDEX));
      return {
        format: "agent-capsule",
        key: text(index.public_key),
        keys: object(index.keys) as Record<string, string>,
      };
    }
    return {
      format: "purser",
      checkpoint: member(this.manifest, "checkpoint", "", MANIFEST),
      excerpt: member(this.manifest, "excerpt", false, MANIFEST),
      own: this.chain(OWN).rows,
      partial: true,
    };
  }

  /** Returns agent-capsule's meta-chain, if the index says that there is one. */
  meta(): Pick<Chain, "rows" | "fault"> | undefined {
    const file = readFile(this.files, META);
    if (file) return { rows: readRows(file, META) };
    return readFile(this.files, INDEX)?.meta ? { rows: [], fault: `the file ${META} is missing` } : undefined;
  }

  chain(name: Name): Chain {
    const listed = this.listed.find((other) => sameName(other, name));
    if (!listed) throw new Unreadable(`the bundle has no session ${name.agent}/${name.session}`);
    const file = readFile(this.files, listed.file);
    const chain: Chain = { rows: file ? readRows(file, listed.file) : [], runs: [], proof: [] };
    if (!file) chain.fault = `the file ${listed.file} is missing`;
    if (!this.manifest) return chain;

    const proof = readFile(this.files, listed.proof);
    if (!proof) return { ...chain, fault: chain.fault ?? `the file ${listed.proof} is missing` };
    chain.proof = readHashes(proof, listed.proof);
    chain.runs = member<unknown[]>(proof, "runs", [], listed.proof).map((run) => ({
      sequence: member(run, "sequence", 0, listed.proof),
      leaf: member(run, "leaf", 0, listed.proof),
      count: member(run, "count", 0, listed.proof),
    }));
    if (orderly(chain.runs)) place(chain);
    else chain.fault ??= "its proof is malformed";
    return chain;
  }
}

function listOurs(manifest: Members): Listed[] {
  const version = member<number>(manifest, "version", 0, MANIFEST);
  if (version > 1) throw new Newer(`the bundle has format ${version}, and needs a newer purser`);
  if (version !== 1) throw new Unreadable("the manifest has no version");
  member(manifest, "verify", "", MANIFEST);
  for (const proof of member<unknown[]>(manifest, "extends", [], MANIFEST)) readHashes(proof, MANIFEST);
  if (manifest.format !== "bundle") {
    throw new Unreadable(`this page reads bundles, and the export is "${text(manifest.format)}": use purser verify`);
  }
  const listed = member<unknown[]>(manifest, "chains", [], MANIFEST).map((chain) => ({
    agent: member(chain, "agent", "", MANIFEST),
    session: member(chain, "session", "", MANIFEST),
    file: member(chain, "file", "", MANIFEST),
    proof: member(chain, "proof", "", MANIFEST),
  }));
  const [own = {}, ...sessions] = listed;
  if (!sameName(own, OWN) || sessions.length === 0 || sessions.some((name) => name.agent === OWN.agent)) {
    throw new Unreadable("the manifest does not list the ledger's own chain and then the sessions");
  }
  if (listed.some(({ file, proof }) => /(^|\/)\.{0,2}(\/|$)/.test(file) || /(^|\/)\.{0,2}(\/|$)/.test(proof))) {
    throw new Unreadable("the manifest names a file outside the bundle");
  }
  return distinct(listed);
}

function listTheirs(index: Indexed[] | undefined): Listed[] {
  if (!index) throw new Unreadable(`this is no bundle: it has neither ${MANIFEST} nor ${INDEX}`);
  const listed = index.map(({ id, tool: agent }) => {
    const session = id.startsWith(`${agent}-`) ? id.slice(agent.length + 1) : id;
    return { agent, session, file: `${id}.json`, proof: "" };
  });
  if (listed.length === 0) throw new Unreadable(`${INDEX} lists no session`);
  return distinct(listed);
}

function distinct(listed: Listed[]): Listed[] {
  if (new Set(listed.map(nameKey)).size < listed.length) throw new Unreadable("the bundle lists a session twice");
  return listed;
}
