// A bundle that was dropped on the page, or came inside it.
import type { Slot, Summary } from "../model/summary";
import { Verifier } from "../verify/client";
import type { Bundle, Chain } from "../verify/files";
import { type Basis, type Fault, type Name, nameKey, type Row } from "../verify/types";
import { findIn, termsOf } from "./find";
import { type Filter, type Hit, type Listing, type Query, type Source, selects, within } from "./source";

export class FileSource implements Source {
  private listing?: { pin: string; result: Promise<Listing> };
  private read?: { key: string; chain: Chain };

  constructor(
    readonly file: string,
    private bundle: Bundle,
  ) {}

  /** The one session, if there is no other. */
  get only(): Name | undefined {
    return this.bundle.sessions.length === 1 ? this.bundle.sessions[0] : undefined;
  }

  sessions(pin: string, onProgress: (share: number) => void): Promise<Listing> {
    if (this.listing?.pin !== pin) {
      const verifier = new Verifier();
      verifier.onProgress = onProgress;
      const result = verifier
        .call("bundle", this.bundle.files, pin)
        .then(({ verdict, summaries }) => ({ verdict, sessions: summaries }))
        .finally(() => verifier.close());
      this.listing = { pin, result };
    }
    return this.listing.result;
  }

  private async selected(filter: Filter): Promise<Summary[]> {
    const sessions = (await this.listing?.result)?.sessions ?? [];
    return sessions.filter((session) => selects(filter, session)).sort((a, b) => b.endedAt - a.endedAt);
  }

  async activity(filter: Filter): Promise<Slot[]> {
    return (await this.selected(filter))
      .flatMap((session) => session.slots ?? [])
      .filter((slot) => within(filter, slot.at));
  }

  async search(query: Query, signal: AbortSignal): Promise<{ hits: Hit[]; more: boolean }> {
    const terms = termsOf(query.text);
    const hits: Hit[] = [];
    for (const { agent, session, title } of await this.selected(query)) {
      if (query.session && query.session !== `${agent}/${session}`) continue;
      for (const [i, row] of this.chain({ agent, session }).rows.toReversed().entries()) {
        if (i % 1000 === 0) await new Promise((breathe) => setTimeout(breathe));
        signal.throwIfAborted();
        const found = findIn(row.canonical, terms, query.kind);
        if (!found || !within(query, found.at)) continue;
        if (hits.length === query.limit) return { hits, more: true };
        hits.push({ agent, session, title, sequence: row.sequence, ...found });
      }
    }
    return { hits, more: false };
  }

  private chain(name: Name): Chain {
    const key = nameKey(name);
    if (this.read?.key !== key) this.read = { key, chain: this.bundle.chain(name) };
    return this.read.chain;
  }

  async basis(): Promise<Basis> {
    return this.bundle.basis();
  }

  async capsules(name: Name, from: number, limit: number): Promise<{ rows: Row[]; next?: number }> {
    const rows = this.chain(name).rows.filter((row) => row.sequence >= from);
    return { rows: rows.slice(0, limit), next: rows[limit]?.sequence };
  }

  async proof(name: Name): Promise<string[]> {
    return this.chain(name).proof;
  }

  async claims(name: Name): Promise<{ length: number; fault?: Fault }> {
    const { rows, fault, uneven } = this.chain(name);
    const place = fault ? { reason: fault } : uneven;
    return { length: (rows.at(-1)?.sequence ?? -1) + 1, fault: place && { ...name, ...place } };
  }
}
