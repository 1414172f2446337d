// A running `purser serve`. docs/api.md describes the routes.
import type { Statement } from "../model/action";
import type { Slot, Summary } from "../model/summary";
import { parseExactly } from "../verify/json";
import type { Subtree } from "../verify/log";
import { type Basis, type Name, nameKey, OWN, type Row } from "../verify/types";
import type { Filter, Hit, Hold, Listing, Live, Query, Source } from "./source";

/** The server said no. Status 0 means that it could not be reached. */
export class Refusal extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

interface Chain extends Name {
  title: string;
  cwd: string;
  started_at: string;
  ended_at: string;
  capsules: number;
  tool_calls: number;
  failed: number;
  denied: number;
  held: number;
  tokens: Record<string, number>;
}

interface Found extends Name {
  title: string;
  sequence: number;
  at: string;
  kind: string;
  tool?: string;
  excerpts: { spans: { text: string; match?: boolean }[] }[];
}

type Parameters = Record<string, string | number | boolean>;

const summaryOf = (chain: Chain): Summary => ({
  agent: chain.agent,
  session: chain.session,
  title: chain.title,
  dir: chain.cwd,
  startedAt: Date.parse(chain.started_at),
  endedAt: Date.parse(chain.ended_at),
  capsules: chain.capsules,
  calls: chain.tool_calls,
  failures: chain.failed,
  stops: chain.denied + chain.held,
  tokens: Object.values(chain.tokens).reduce((sum, count) => sum + count, 0),
});

const hitOf = (hit: Found): Hit => ({
  ...hit,
  at: Date.parse(hit.at),
  label: hit.tool ?? hit.kind,
  excerpts: hit.excerpts.map(({ spans }) => spans.flatMap(({ text, match }) => (match ? ["", text] : [text, ""]))),
});

const filterOf = ({ agent, project, since, until }: Filter): Parameters => ({
  agent,
  project,
  since: since && new Date(since).toISOString(),
  until: until && new Date(until).toISOString(),
});

/** The most chains that are read again one by one, and the most hashes in one request. */
const FEW = 20;
const NODES = 500;

export class Server implements Source, Live {
  readonly live = this;
  private known = new Map<string, Summary>();
  /** The chains that grew since the list was read, or nothing if any may have. */
  private stale?: Map<string, Name>;

  constructor(private token: string) {}

  private async send(path: string, parameters: Parameters, init: RequestInit = {}): Promise<Response> {
    const query = new URLSearchParams(
      Object.entries(parameters).flatMap(([name, value]) => (value ? [[name, `${value}`]] : [])),
    );
    const headers = { Authorization: `Bearer ${encodeURI(this.token)}`, "Content-Type": "application/json" };
    const response = await fetch(`v1/${path}?${query}`, { ...init, headers }).catch(() => {
      throw new Refusal(0, "The server does not answer.");
    });
    if (response.ok) return response;
    const { detail, hint } = await response.json().catch(() => ({}));
    throw new Refusal(
      response.status,
      [detail ?? `The server answered ${response.status}.`, hint].filter(Boolean).join("; "),
    );
  }

  private async get<T>(path: string, parameters: Parameters = {}, signal?: AbortSignal): Promise<T> {
    return (await this.send(path, parameters, { signal })).json();
  }

  private chain({ agent, session }: Name): Promise<Chain> {
    return this.get("session", { name: `${agent}/${session}` });
  }

  async sessions(): Promise<Listing> {
    const stale = this.stale;
    this.stale = new Map();
    try {
      const chains =
        stale && stale.size <= FEW
          ? await Promise.all([...stale.values()].map((name) => this.chain(name)))
          : await this.all();
      for (const chain of chains) this.known.set(nameKey(chain), summaryOf(chain));
    } catch (error) {
      this.stale = undefined;
      throw error;
    }
    return { sessions: [...this.known.values()] };
  }

  private async all(): Promise<Chain[]> {
    const chains: Chain[] = [];
    let cursor = "";
    do {
      const page = await this.get<{ sessions: Chain[]; next?: string }>("sessions", { limit: 10_000, cursor });
      chains.push(...page.sessions);
      cursor = page.next ?? "";
    } while (cursor);
    return chains;
  }

  async activity(filter: Filter): Promise<Slot[]> {
    const { slots } = await this.get<{ slots: (Omit<Slot, "at"> & { at: string })[] }>("activity", filterOf(filter));
    return slots.map((slot) => ({ ...slot, at: Date.parse(slot.at) }));
  }

  async search(query: Query, signal: AbortSignal): Promise<{ hits: Hit[]; more: boolean }> {
    const { text: q, kind, session, limit } = query;
    const found = await this.get<{ hits: Found[]; more: boolean }>(
      "search",
      { ...filterOf(query), q, kind, session, limit },
      signal,
    );
    return { hits: found.hits.map(hitOf), more: found.more };
  }

  async basis(ownFrom: number): Promise<Basis> {
    const { checkpoint } = await this.get<{ checkpoint: string }>("checkpoint");
    const own: Row[] = [];
    for (let from: number | undefined = ownFrom; from !== undefined; ) {
      const page = await this.capsules(OWN, from, 1000);
      own.push(...page.rows);
      from = page.next;
    }
    return { format: "purser", checkpoint, own, partial: false, excerpt: false };
  }

  async capsules({ agent, session }: Name, from: number, limit: number): Promise<{ rows: Row[]; next?: number }> {
    const page = await this.get<{ capsules: Row[]; next?: number }>("capsules", { agent, session, from, limit });
    // A capsule has no leaf for a moment after it is sealed. An event follows when it has one.
    const logged = page.capsules.filter((row) => row.leaf >= 0);
    return {
      rows: logged.map(({ sequence, leaf, hash, signature, canonical }) => ({
        sequence,
        leaf,
        hash,
        signature,
        canonical: canonical ?? "",
      })),
      next: page.next,
    };
  }

  async proof(_: Name, wanted: Subtree[]): Promise<string[]> {
    const hashes: string[] = [];
    try {
      for (let i = 0; i < wanted.length; i += NODES) {
        hashes.push(
          ...(await this.get<{ hashes: string[] }>("log/nodes", { at: wanted.slice(i, i + NODES).join() })).hashes,
        );
      }
    } catch (error) {
      // A log that has lost leaves cannot give their hashes, and the proof then fails.
      if (!(error instanceof Refusal && [404, 500].includes(error.status))) throw error;
    }
    return hashes;
  }

  async claims(name: Name): Promise<{ length: number }> {
    return { length: (await this.chain(name)).capsules };
  }

  async holds(): Promise<Hold[]> {
    return (parseExactly(await (await this.send("holds", {})).text()) as { holds: Hold[] }).holds;
  }

  async trail(id: string): Promise<Statement[]> {
    type Listed = Omit<Statement, "id"> & { capsule_id: string };
    const { statements } = await this.get<{ statements: Listed[] }>("actions/trail", { id });
    return statements.map((listed) => ({ ...listed, id: listed.capsule_id }));
  }

  async mayAnswer(): Promise<boolean> {
    return ["approver", "admin"].includes((await this.get<{ role: string }>("me")).role);
  }

  async answer(id: string, approve: boolean, note: string): Promise<void> {
    await this.send(
      `holds/${encodeURIComponent(id)}/answer`,
      {},
      { method: "POST", body: JSON.stringify({ approve, note }) },
    );
  }

  /** The token says whether there is a call: asking for one that is not there would log an error. */
  async mayTalk(): Promise<boolean> {
    return !!(await this.get<{ talk?: boolean }>("me")).talk;
  }

  /** Where the call's socket is. It throws a Refusal first, since a socket that fails gives no reason. */
  async talkSocket(): Promise<{ url: string; protocols: string[] }> {
    await this.get("talk", {}, AbortSignal.timeout(10_000));
    const url = new URL("v1/talk/socket", location.href).href.replace(/^http/, "ws");
    return { url, protocols: ["purser", `token.${this.token}`] };
  }

  private noteGrowth(name: Name): void {
    // An erasure may have taken any session's title.
    if (name.agent === OWN.agent) this.stale = undefined;
    this.stale?.set(nameKey(name), name);
  }

  watch(onChange: (names: Name[] | undefined) => void, onState: (error: Error | undefined) => void): () => void {
    const control = new AbortController();
    const follow = async (): Promise<void> => {
      // EventSource cannot send a token.
      const response = await this.send("events", { bare: true }, { signal: control.signal });
      this.stale = undefined;
      onState(undefined);
      onChange(undefined);
      const reader = (response.body as ReadableStream).pipeThrough(new TextDecoderStream()).getReader();
      let rest = "";
      for (let part = await reader.read(); !part.done; part = await reader.read()) {
        const lines = (rest + part.value).split("\n");
        rest = lines.pop() ?? "";
        const names: Name[] = lines
          .filter((line) => line.startsWith("data: "))
          .map((line) => JSON.parse(line.slice(6)));
        for (const name of names) this.noteGrowth(name);
        if (names.length > 0) onChange(names);
      }
    };
    const persist = async (): Promise<void> => {
      while (!control.signal.aborted) {
        const error = await follow().catch((cause: Error) => cause);
        if (control.signal.aborted) return;
        onState(error instanceof Refusal ? error : new Refusal(0, "The server does not answer."));
        if (error instanceof Refusal && error.status === 401) return;
        await new Promise((again) => setTimeout(again, 1500));
      }
    };
    void persist();
    return () => control.abort();
  }
}
