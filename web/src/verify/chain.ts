// Follows one chain. It goes on past a fault, so that the page can show the rest.
import { capsuleHash, fingerprint, signed } from "./crypto";
import { environmentOf, readHeader } from "./header";
import { isCount, type Members, number, object, parseObject, text } from "./json";
import { Inclusion } from "./log";
import type { Checked, Erased, Fault, Name, Row } from "./types";

/** Says which key signs a row, and which rows may lack their text. */
export interface Keys {
  /** Capsules carry purser's own fields, and are in a log. */
  readonly ours: boolean;
  keyFor(row: Row): string;
  erased(name: Name, row: Row): Erased | undefined;
}

/** Where a chain may lack capsules. */
export type Gaps = "nowhere" | "before" | "anywhere";

export const NEWER = "it needs a newer purser";

export class ChainCheck {
  /** The first fault. */
  fault?: Fault;
  readonly inclusion: Inclusion;
  private next = 0;
  private head: string | undefined = "";
  private request = "";

  constructor(
    readonly name: Name,
    private keys: Keys,
    private gaps: Gaps,
  ) {
    this.inclusion = new Inclusion(name);
  }

  fail(reason: string, sequence?: number): void {
    this.fault ??= { ...this.name, sequence, reason, newer: reason === NEWER };
  }

  async add(rows: Row[]): Promise<Checked[]> {
    const keys = rows.map((row) => this.keys.keyFor(row));
    const sealed = await Promise.all(rows.map((row, i) => signed(keys[i] ?? "", row.hash, row.signature)));
    const verdicts: Checked[] = [];
    rows.forEach((row, i) => {
      if (this.keys.ours) this.inclusion.add(row);
      if (row.sequence > this.next) this.skipTo(row.sequence, verdicts);
      const verdict = this.open(row, keys[i] ?? "", sealed[i] === true, verdicts);
      if (verdict.fault) this.fail(verdict.fault, verdict.sequence);
      verdicts.push({ ...verdict, row: i, key: keys[i] });
      // After a fault the next link proves nothing, and would only repeat it.
      this.head = verdict.fault ? undefined : row.hash;
      this.next = verdict.sequence + 1;
    });
    return verdicts;
  }

  private skipTo(sequence: number, verdicts: Checked[], allowed = this.allowsGap()): void {
    if (!allowed) {
      const fault = `it is missing: capsule ${sequence} stands in its place`;
      this.fail(fault, this.next);
      verdicts.push({ sequence: this.next, fault });
    }
    this.next = sequence;
    this.head = undefined;
  }

  private allowsGap(): boolean {
    return this.gaps === "anywhere" || (this.gaps === "before" && this.next === 0);
  }

  private open(row: Row, key: string, sealed: boolean, verdicts: Checked[]): Checked {
    const broken = (fault: string): Checked => ({ sequence: this.next, fault });
    if (row.canonical !== "" && capsuleHash(row.canonical) !== row.hash) {
      return broken("the content does not match its hash");
    }
    if (!sealed) return broken("the signature is not from the expected key");
    if (row.canonical === "") {
      const erased = this.keys.erased(this.name, row);
      if (!erased || row.sequence !== this.next) return broken("its text is gone, and no erasure accounts for that");
      return this.links(erased.previous) ? { sequence: this.next, erased } : broken(UNLINKED);
    }

    const capsule = parseObject(row.canonical);
    const stranger = this.keys.ours ? this.stranger(capsule, key) : "";
    if (stranger) return broken(stranger);
    if (!isCount(capsule.sequence)) return broken("the text is signed, but is no capsule");
    if (capsule.sequence < this.next) return broken(`capsule ${capsule.sequence} stands in its place`);
    if (capsule.sequence > this.next) this.skipTo(capsule.sequence, verdicts, false);
    if (!this.fault && row.sequence !== this.next) return broken(`it is numbered ${row.sequence}`);
    if (!this.links(capsule.previous_hash ?? "")) return broken(UNLINKED);
    const header = readHeader(capsule, this.request);
    this.request = text(object(capsule.trigger).request);
    return { sequence: this.next, header };
  }

  private links(previous: unknown): boolean {
    return this.head === undefined || previous === this.head;
  }

  /** Says why a well-sealed text is no capsule of this chain, if it is not. */
  private stranger(capsule: Members, key: string): string {
    const meta = object(environmentOf(capsule).purser);
    const session = text(object(capsule.context).session_id);
    if (number(meta.v) > 1) return NEWER;
    if (meta.v !== 1) return "the text is signed, but is no capsule of a ledger";
    if (capsule.domain !== this.name.agent || session !== this.name.session) {
      return `a capsule of ${text(capsule.domain)}/${session} stands in its place`;
    }
    return meta.signer === fingerprint(key) ? "" : "it names another signer than the key that signed it";
  }
}

const UNLINKED = "the link to the capsule before it is broken";
