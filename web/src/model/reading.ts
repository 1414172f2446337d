// One session on its way from a source, through the verifier, to the screen. A capsule
// joins the timeline only with the verifier's verdict on those very bytes.
import type { Source } from "../source/source";
import { Verifier } from "../verify/client";
import type { Standing } from "../verify/session";
import { type Checked, type Fault, type Name, OWN, type Row } from "../verify/types";
import { type Summary, tally } from "./summary";
import { type Group, Timeline } from "./timeline";

/** A place in the chain. A missing capsule has no stored row. */
export interface Item extends Checked {
  stored?: Row;
}

/** A change to the page's copy of one capsule. */
export interface Tampering {
  how: "edit" | "remove" | "signature";
  sequence: number;
}

export function tamper(rows: Row[], { how, sequence }: Tampering): Row[] {
  const other = (character: string): string => (character === "0" ? "1" : "0");
  return rows.flatMap((row) => {
    if (row.sequence !== sequence) return row;
    if (how === "remove") return [];
    if (how === "signature") return { ...row, signature: row.signature.replace(/./, other) };
    return { ...row, canonical: row.canonical.replace(/(?<="summary":")/, "(edited) ") || "{}" };
  });
}

/** The first page is small, so that a session of any length appears equally soon. */
const FIRST_PAGE = 100;
/** Reading one takes less than a frame. */
const PAGE = 250;

export class Reading {
  items: Item[] = [];
  groups: Group<Item>[] = [];
  summary: Summary;
  standing: Standing = { keys: [], erasures: 0 };
  /** How many capsules the source says there are. */
  expected = 0;
  /** All has been checked at least once. */
  done = false;
  /** How many capsules had been checked when their place in the log last was. */
  proved = 0;
  error?: Error;
  /** Of a file, the first capsule may be a later one. */
  excerpt = false;

  private verifier = new Verifier();
  private timeline = new Timeline<Item>();
  private ownFrom = 0;
  private from = 0;
  private claimed?: Fault;
  private busy = false;
  private again = false;
  private closed = false;
  private restUntil = 0;

  constructor(
    private source: Source,
    readonly name: Name,
    private options: { pin: string; tampering?: Tampering; onChange: () => void; onOutdated: () => void },
  ) {
    this.summary = tally(name, [], []);
  }

  get fault(): Fault | undefined {
    return this.standing.fault ?? this.claimed;
  }

  close(): void {
    this.closed = true;
    this.verifier.close();
  }

  /** Reads and checks what is new. */
  async refresh(): Promise<void> {
    this.again = true;
    if (this.busy) return;
    this.busy = true;
    while (this.again && !this.closed) {
      this.again = false;
      try {
        await this.round();
        this.error = undefined;
      } catch (error) {
        this.error = error as Error;
      }
      this.publish();
    }
    this.busy = false;
  }

  private async round(): Promise<void> {
    // The length is read first, so that the checkpoint covers at least as much.
    const claims = await this.source.claims(this.name);
    const basis = await this.source.basis(this.ownFrom);
    const { erasures } = this.standing;
    this.expected = claims.length;
    this.standing = await this.verifier.call("trust", this.name, basis, this.options.pin);
    const size = this.standing.checkpoint?.size ?? Infinity;
    if (basis.format === "purser") {
      this.excerpt = basis.excerpt;
      this.ownFrom = (basis.own.findLast((row) => row.leaf < size)?.sequence ?? this.ownFrom - 1) + 1;
    }
    if (this.items.length > 0 && this.standing.erasures > erasures) return this.options.onOutdated();

    for (let from: number | undefined = this.from; from !== undefined && !this.closed; ) {
      const page = await this.source.capsules(this.name, from, this.items.length > 0 ? PAGE : FIRST_PAGE);
      // Those that came after the checkpoint wait for the next.
      const rows = page.rows.filter((row) => row.leaf < size || row.sequence < claims.length);
      await this.take(this.options.tampering ? tamper(rows, this.options.tampering) : rows);
      this.from = (rows.at(-1)?.sequence ?? this.from - 1) + 1;
      from = rows.length === page.rows.length ? page.next : undefined;
      if (from !== undefined && performance.now() >= this.restUntil) this.publish();
    }

    const length = (this.items.at(-1)?.sequence ?? -1) + 1;
    const cut = length < claims.length || length === 0;
    this.claimed ??= claims.fault ?? (cut ? { ...this.name, sequence: length, reason: CUT } : undefined);
    const wanted = await this.verifier.call("wanted");
    if (wanted && !this.claimed) {
      const proofs = [await this.source.proof(OWN, wanted[0]), await this.source.proof(this.name, wanted[1])] as const;
      this.standing = await this.verifier.call("prove", ...proofs);
    }
    this.done = true;
    this.proved = this.items.length;
  }

  private async take(rows: Row[]): Promise<void> {
    const { checked, standing } = await this.verifier.call("add", rows);
    this.standing = standing;
    for (const verdict of checked) {
      const item = { ...verdict, stored: rows[verdict.row ?? -1] };
      this.items.push(item);
      this.timeline.add(item);
    }
  }

  /** Sorting and drawing grow with the session, so the rest between two of them does too. */
  private publish(): void {
    if (this.closed) return;
    this.groups = this.timeline.list();
    this.summary = tally(this.name, this.items, this.groups);
    this.options.onChange();
    this.restUntil = performance.now() + 250 + this.items.length / 10;
  }
}

const CUT = "it is missing: the chain is cut short";
