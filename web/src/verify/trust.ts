// What the ledger's own chain says: which key signs at each leaf, and what was erased.
import { ChainCheck, type Keys } from "./chain";
import { isKey, signed } from "./crypto";
import { list, type Members, number, object, parseObject, text } from "./json";
import { type Checkpoint, openCheckpoint } from "./log";
import { type Erased, type Fault, type Name, OWN, type Row } from "./types";

const bodyOf = (row: Row): Members => object(object(parseObject(row.canonical).outcome).result);

const stoneKey = (name: Name, sequence: number, hash: string): string =>
  JSON.stringify([name.agent, name.session, sequence, hash]);

export class Ledger implements Keys {
  readonly ours = true;
  readonly own: ChainCheck;
  /** Each key, and the first leaf that it signs. */
  readonly epochs: { key: string; from: number }[] = [];
  /** Why the first capsule is no ground for trust, or is not the pinned key's. */
  rootFault?: Fault;
  erasures = 0;
  private id = "";
  private logKey = "";
  private stones = new Map<string, Erased>();

  constructor(
    partial: boolean,
    private pin: string,
  ) {
    this.own = new ChainCheck(OWN, this, partial ? "anywhere" : "nowhere");
  }

  keyFor(row: Row): string {
    return (this.epochs.findLast((epoch) => epoch.from <= row.leaf) ?? this.epochs[0])?.key ?? "";
  }

  erased(name: Name, row: Row): Erased | undefined {
    return this.stones.get(stoneKey(name, row.sequence, row.hash));
  }

  checkpoint(note: string): Promise<Checkpoint | undefined> {
    return openCheckpoint(note, this.id, this.logKey);
  }

  /** Takes the own chain's next rows, one by one, since each may change the key. */
  async learn(rows: Row[]): Promise<void> {
    if (this.epochs.length === 0) await this.begin(rows[0]);
    for (const row of rows) {
      const header = (await this.own.add([row])).at(-1)?.header;
      let fault = "";
      if (header?.kind === "handover") fault = await this.handOver(row);
      if (header?.kind === "erasure") fault = this.erase(bodyOf(row), header.at);
      if (fault) this.own.fail(fault, row.sequence);
    }
  }

  /** Even a broken genesis gives its key, which serves to find what else is wrong. */
  private async begin(first: Row | undefined): Promise<void> {
    const body = first ? bodyOf(first) : {};
    const key = text(body.capsule_key);
    this.id = text(body.ledger_id);
    this.logKey = text(body.log_key);
    this.epochs.push({ key, from: 0 });
    const trial = new ChainCheck(OWN, this, "nowhere");
    const [genesis] = await trial.add(first ? [{ ...first, sequence: 0 }] : []);
    if (this.pin && this.pin !== key && !trial.fault) trial.fail("the ledger is not signed with the pinned key", 0);
    if (genesis?.header?.kind !== "genesis")
      trial.fail("the log does not begin with the capsule that names its keys", 0);
    this.rootFault = trial.fault;
  }

  private async handOver(row: Row): Promise<string> {
    const body = bodyOf(row);
    const key = text(body.key);
    const previous = this.keyFor(row);
    if (!isKey(key)) return "the handover names no key";
    if (body.previous !== previous) return "the handover is from another key than the one that signed it";
    if (this.epochs.some((epoch) => epoch.key === key))
      return "the handover is to a key that the ledger has had before";
    if (!(await signed(key, `purser key handover\n${this.id}\n${previous}\n${key}\n`, text(body.proof)))) {
      return "the new key did not sign the handover";
    }
    this.epochs.push({ key, from: row.leaf + 1 });
    return "";
  }

  private erase(body: Members, at: number): string {
    const name = { agent: text(body.agent), session: text(body.session) };
    if (name.agent === OWN.agent) return "the erasure names the ledger's own chain, which is never erased";
    for (const stone of list(body.capsules).map(object)) {
      this.stones.set(stoneKey(name, number(stone.sequence), text(stone.hash)), {
        hash: text(stone.hash),
        previous: text(stone.previous_hash),
        kind: text(stone.kind),
        by: text(body.by),
        reason: text(body.reason),
        at,
      });
    }
    this.erasures++;
    return "";
  }
}

/** agent-capsule's keys come from its unsigned index, so a pinned key replaces them all. */
export function listedKeys(first: string, others: Record<string, string>, pin: string): Keys {
  return {
    ours: false,
    keyFor: (row) => pin || text(others[row.signedBy ?? ""]) || first,
    erased: () => undefined,
  };
}
