// Verifies a whole bundle, in the order of "Verifying a bundle" in docs/format.md.
import { ChainCheck, type Gaps, type Keys, NEWER } from "./chain";
import { Bundle, type Chain, type Files, INDEX, Newer, type Run, readIndex, Unreadable } from "./files";
import { list, object, parseObject, text } from "./json";
import { type Checkpoint, Tree } from "./log";
import { BAD_CHECKPOINT, NOT_INCLUDED } from "./session";
import { Ledger, listedKeys } from "./trust";
import { type Basis, type Checked, type Fault, type Name, nameKey, OWN } from "./types";

export interface Verdict {
  verdict: "valid" | "invalid" | "newer" | "unreadable";
  /** The first, unless the bundle is valid. */
  fault?: Fault;
  keys: string[];
  /** The checkpoint's size. agent-capsule's bundles have none. */
  logSize?: number;
  capsules: number;
  erased: number;
  /** The sessions that the log can hold no more of. */
  whole: Name[];
}

export interface Options {
  /** The key and a checkpoint, if the reader got them from elsewhere. */
  key?: string;
  checkpoint?: string;
  /** Hears of each session that was checked, sound or not. */
  onSession?: (name: Name, checked: Checked[], fault: Fault | undefined, of: number) => void;
}

export async function verifyBundle(files: Files, options: Options = {}): Promise<Verdict> {
  const result: Verdict = { verdict: "valid", keys: [], capsules: 0, erased: 0, whole: [] };
  try {
    const bundle = new Bundle(files);
    const basis = bundle.basis();
    const pass = new Pass(bundle, options, result);
    await (basis.format === "purser" ? pass.ours(basis) : pass.theirs(basis));
  } catch (error) {
    if (!(error instanceof Unreadable || error instanceof Newer)) throw error;
    const verdict = error instanceof Newer ? "newer" : "unreadable";
    if (!result.fault) return { ...result, verdict, fault: { reason: error.message } };
  }
  if (result.fault) result.verdict = result.fault.reason === NEWER ? "newer" : "invalid";
  return result;
}

const BATCH = 500;

class Pass {
  /** Each session's length and last hash, in the order in which they are listed. */
  private ends: { length: number; head: string }[] = [];
  private runs = new Map<Name, Run[]>();

  constructor(
    private bundle: Bundle,
    private options: Options,
    private result: Verdict,
  ) {}

  private fail(fault: Fault | undefined): void {
    this.result.fault ??= fault;
  }

  async ours(basis: Extract<Basis, { format: "purser" }>): Promise<void> {
    const ledger = new Ledger(true, this.options.key ?? "");
    const own = this.bundle.chain(OWN);
    if (own.fault) ledger.own.fail(own.fault);
    await ledger.learn(own.rows);
    const checkpoint = await ledger.checkpoint(basis.checkpoint);
    this.result.keys = ledger.epochs.map((epoch) => epoch.key);
    this.result.logSize = checkpoint?.size;
    this.fail(ledger.rootFault);
    if (!checkpoint) this.fail({ reason: BAD_CHECKPOINT });
    this.finish(ledger.own, own, checkpoint);
    await this.sessions(ledger, basis.excerpt ? "before" : "nowhere", checkpoint);
    this.checkIndex();
    if (!checkpoint || this.result.fault) return;
    if (this.options.checkpoint) this.extend(await ledger.checkpoint(this.options.checkpoint), checkpoint);
    this.findWhole(checkpoint.size);
  }

  async theirs(basis: Extract<Basis, { format: "agent-capsule" }>): Promise<void> {
    const keys = listedKeys(basis.key, basis.keys, this.options.key ?? "");
    await this.sessions(keys, "nowhere");
    this.checkIndex();
    await this.checkMeta(keys);
  }

  private async sessions(keys: Keys, gaps: Gaps, checkpoint?: Checkpoint): Promise<void> {
    const { sessions } = this.bundle;
    for (const { agent, session } of sessions) {
      const name = { agent, session };
      const chain = this.bundle.chain(name);
      const check = new ChainCheck(name, keys, gaps);
      if (chain.fault) check.fail(chain.fault);
      const checked: Checked[] = [];
      for (let i = 0; i < chain.rows.length; i += BATCH)
        checked.push(...(await check.add(chain.rows.slice(i, i + BATCH))));
      if (!keys.ours && chain.rows.length === 0) check.fail("the chain is empty", 0);
      this.finish(check, chain, checkpoint);
      for (const { key, header } of checked)
        if (key && header && !this.result.keys.includes(key)) this.result.keys.push(key);
      this.result.capsules += chain.rows.length;
      this.result.erased += checked.filter((capsule) => capsule.erased).length;
      this.ends.push({ length: chain.rows.length, head: chain.rows.at(-1)?.hash ?? "" });
      this.options.onSession?.(name, checked, check.fault, sessions.length);
    }
  }

  private finish(check: ChainCheck, chain: Chain, checkpoint?: Checkpoint): void {
    if (chain.uneven) check.fail(chain.uneven.reason, chain.uneven.sequence);
    if (checkpoint && !check.fault && !check.inclusion.prove(checkpoint, chain.proof)) check.fail(NOT_INCLUDED);
    this.runs.set(check.name, chain.runs);
    this.fail(check.fault);
  }

  private checkIndex(): void {
    const { sessions, files } = this.bundle;
    const index = readIndex(files)?.chains ?? [];
    const agrees = sessions.every(({ file }, i) => {
      const [entry, end] = [index[i], this.ends[i]];
      return `${entry?.id}.json` === file && entry?.length === end?.length && entry?.head === end?.head;
    });
    if (!agrees || index.length !== sessions.length) this.fail({ reason: `${INDEX} does not agree with the sessions` });
  }

  /** agent-capsule's meta-chain signs each session's length and head. The session may have grown since. */
  private async checkMeta(keys: Keys): Promise<void> {
    const meta = this.bundle.meta();
    if (!meta) return;
    const check = new ChainCheck({ agent: "meta", session: "meta" }, keys, "nowhere");
    if (meta.rows.length === 0) check.fail(meta.fault ?? "the chain is empty");
    await check.add(meta.rows);
    this.fail(check.fault);
    const seals = new Map(
      meta.rows
        .map((row) => object(object(parseObject(row.canonical).outcome).result))
        .map((seal) => [nameKey({ agent: text(seal.tool), session: text(seal.session_id) }), seal]),
    );
    for (const { agent, session } of this.bundle.sessions) {
      const seal = seals.get(nameKey({ agent, session }));
      if (!seal || this.result.fault) continue;
      const { rows } = this.bundle.chain({ agent, session });
      const last = Number(seal.capsule_count) - 1;
      if (rows[last]?.hash !== seal.head_hash) {
        this.fail({
          agent,
          session,
          sequence: Math.min(last, rows.length),
          reason: "the meta-chain sealed another end",
        });
      }
    }
  }

  private extend(earlier: Checkpoint | undefined, head: Checkpoint): void {
    let holds = earlier?.size === head.size && earlier.root === head.root;
    if (earlier && earlier.size < head.size) {
      const proof = list(this.bundle.manifest?.extends).find((entry) => object(entry).size === earlier.size);
      if (!proof) throw new Unreadable("the bundle has no proof that it extends that checkpoint");
      const hashes = list(object(proof).hashes).map(text).values();
      const tree = new Tree();
      holds = tree.skip(earlier.size, hashes) && tree.root() === earlier.root && tree.reaches(head, hashes);
    }
    if (!holds) this.fail({ reason: "the log does not extend the checkpoint that was given" });
  }

  private findWhole(size: number): void {
    let covered = size; // every leaf from here on is in the bundle
    for (const run of [...this.runs.values()].flat().sort((a, b) => b.leaf - a.leaf)) {
      if (run.leaf + run.count >= covered) covered = Math.min(covered, run.leaf);
    }
    for (const [name, runs] of this.runs) {
      const last = runs.at(-1);
      if (name !== OWN && runs[0]?.sequence === 0 && last && last.leaf + last.count >= covered)
        this.result.whole.push(name);
    }
  }
}
