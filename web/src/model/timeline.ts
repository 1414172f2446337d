// Joins a chain's capsules into what a person would call its events, by the rules of
// internal/timeline. It works on headers alone, so it reads no text twice.
import type { Header } from "../verify/header";
import type { Checked } from "../verify/types";

/** The capsules of one event. A call has its decisions, approval, result and mismatch. */
export interface Group<T extends Checked = Checked> {
  /** Stays the same as the chain grows. */
  id: number;
  kind: string;
  at: number;
  members: T[];
  agent?: SubAgent<T>;
  /** What is known of a call. `end` is zero until the agent tells of it. */
  print: string;
  status: string;
  end: number;
  call?: boolean;
  decided?: boolean;
  refused?: boolean;
  unleashed?: boolean;
  /** The agent told of a script, and the gate of the call at which it was stopped. */
  script?: boolean;
}

export interface SubAgent<T extends Checked = Checked> {
  id: string;
  depth: number;
  starter?: Group<T>;
}

export class Timeline<T extends Checked = Checked> {
  private groups: Group<T>[] = [];
  private byName = new Map<string, Group<T>>();
  private answers = new Map<string, T>();
  private agents = new Map<string, SubAgent<T>>();
  private delegated = new Map<string, Group<T> | undefined>();
  private gated = 0;
  private last = 0;
  private undated: Group<T>[] = [];

  add(capsule: T): void {
    const h = capsule.header;
    if (h?.kind === "usage" || h?.kind === "event") return;
    if (h?.at) {
      for (const group of this.undated.splice(0)) group.at = h.at;
      this.last = h.at;
    }
    // What has no time of its own belongs beside its neighbours.
    const at = this.last || (h?.sealedAt ?? 0);
    const parent = this.byName.get(`id ${h?.parentId}`);
    if (h?.asks && h.kind !== "prompt") this.open("prompt", at).members.push(capsule);
    const group = h ? this.place(h, parent, at) : this.placeTextless(capsule, at);
    group.members.push(capsule);
    if (!h) return;
    if (h.kind === "gated" || h.kind === "decision") this.gated ||= at;
    if (h.kind === "call") this.delegate(h.delegates, group);
    // Where a transcript does not say which call started a sub-agent, its task may.
    group.agent ??= this.agent(h.subAgent, parent ?? this.delegated.get(h.asks));
    if (h.kind === "approval") this.answers.set(h.id, capsule);
    else if (!["prompt", "reply", "thinking"].includes(h.kind)) this.remember("id", h.id, group);
  }

  /** Lists the events in order of time, with a sub-agent's under the call that started it. */
  list(): Group<T>[] {
    const under = new Map<Group<T> | undefined, Group<T>[]>();
    const groups = joinScripts(this.joinByArguments([...this.groups].sort((a, b) => a.at - b.at)));
    const starters = new Map(groups.map((group) => [group.id, group]));
    for (const group of groups) {
      const starter = group.agent?.starter && starters.get(group.agent.starter.id);
      if (!under.get(starter)?.push(group)) under.set(starter, [group]);
    }
    const ordered: Group<T>[] = [];
    // Sub-agents that claim to have started each other hang from nothing, and come last.
    for (const top of [undefined, ...under.keys()]) {
      for (const stack = take(under, top); stack.length > 0; ) {
        const group = stack.pop() as Group<T>;
        ordered.push(group);
        for (const inner of take(under, group)) stack.push(inner);
      }
    }
    return ordered;
  }

  private remember(space: string, name: string, group: Group<T>): void {
    if (name) this.byName.set(`${space} ${name}`, group);
  }

  /** A task that two calls gave names neither. */
  private delegate(task: string, group: Group<T>): void {
    if (task) this.delegated.set(task, this.delegated.has(task) ? undefined : group);
  }

  private open(kind: string, at: number): Group<T> {
    const group: Group<T> = { id: this.groups.length, kind, at, members: [], print: "", status: "pending", end: 0 };
    this.groups.push(group);
    if (!this.last) this.undated.push(group);
    return group;
  }

  /** The capsules that one erasure took in a row are one event. */
  private placeTextless({ erased, sequence }: T, at: number): Group<T> {
    const group = this.groups.at(-1);
    const before = group?.members.at(-1);
    if (group && erased && before?.sequence === sequence - 1 && before.erased?.at === erased.at) return group;
    return this.open(erased ? "erased" : "broken", at);
  }

  private place(h: Header, parent: Group<T> | undefined, at: number): Group<T> {
    if (h.relayed) return this.placeRequest(h, at);
    if (h.kind === "call" || h.kind === "result") return this.placeCall(h, parent, at);
    if (h.kind === "decision") {
      const group = this.byName.get(`call ${h.callId}`) ?? this.open("call", at);
      if (group.members.length === 0) group.print = h.fingerprint;
      this.remember("call", h.callId, group);
      if (!group.call) group.refused = h.status === "blocked";
      const answer = this.answers.get(h.parentId);
      if (answer && !group.members.includes(answer)) group.members.push(answer);
      group.decided = true;
      return group;
    }
    if (["approval", "mismatch", "action"].includes(h.kind) && parent?.kind === "call") {
      parent.unleashed ||= h.kind === "mismatch";
      return parent;
    }
    return this.open(h.kind, at);
  }

  /** A request from the voice page is one event with the first prompt that repeats it exactly. */
  private placeRequest(h: Header, at: number): Group<T> {
    const name = `request ${h.relayed}`;
    const group = this.byName.get(name) ?? this.open(h.kind, at);
    if (h.key.startsWith("voice ")) this.byName.set(name, group);
    else this.byName.delete(name);
    return group;
  }

  private placeCall(h: Header, parent: Group<T> | undefined, at: number): Group<T> {
    const waiting = [this.byName.get(`call ${h.callId}`), parent].find((group) => group?.decided && !group.end);
    const group = this.byName.get(`key ${h.key}`) ?? waiting ?? this.open("call", at);
    this.remember("key", h.key, group);
    this.remember("call", h.callId, group);
    group.end = Math.max(group.end, at + h.durationMs * 1000, 1);
    if (h.kind === "call") Object.assign(group, { call: true, at, print: h.fingerprint });
    if (h.status !== "pending") Object.assign(group, { status: h.status, refused: h.status === "blocked" });
    return group;
  }

  /**
   * Pairs the calls and decisions that no id has joined, as the ledger's cross-check does: a call
   * takes the oldest decision on the same arguments that agrees with whether it ran, or else the
   * oldest. Later capsules may pair them otherwise, so it changes no group.
   */
  private joinByArguments(groups: Group<T>[]): Group<T>[] {
    const lookAhead = 64;
    const queues = new Map<string, Group<T>[]>();
    for (const group of groups) {
      if (!group.decided || group.end || !group.print) continue;
      if (!queues.get(group.print)?.push(group)) queues.set(group.print, [group]);
    }
    if (queues.size === 0) return groups;
    const taken = new Set<Group<T>>();
    const joined = groups.map((group) => {
      const queue = queues.get(group.print);
      if (!group.call || group.decided || group.end < this.gated || !queue) return group;
      const agreeing = queue.slice(0, lookAhead).findIndex((other) => !other.refused === !group.refused);
      const i = Math.max(agreeing, 0);
      const decision = queue[i];
      if (!decision || (group.unleashed && !decision.refused)) return group;
      queue.splice(i, 1);
      taken.add(decision);
      return { ...group, decided: true, members: [...group.members, ...decision.members] };
    });
    return joined.filter((group) => !taken.has(group));
  }

  private agent(id: string, parent: Group<T> | undefined): SubAgent<T> | undefined {
    if (!id) return undefined;
    const agent = this.agents.get(id) ?? { id, depth: 1 };
    this.agents.set(id, agent);
    // The gate may have seen its calls before its first prompt was recorded.
    if (!agent.starter && parent?.call && parent.agent !== agent) {
      agent.starter = parent;
      agent.depth = (parent.agent?.depth ?? 0) + 1;
    }
    return agent;
  }
}

/** Gives a script that was stopped at its first call the refusal that came while it ran. It changes no group. */
function joinScripts<T extends Checked>(groups: Group<T>[]): Group<T>[] {
  const joined: Group<T>[] = [];
  let last = -1;
  for (const group of groups) {
    const script = joined[last];
    const refusal = group.decided && group.refused && !group.end;
    if (script && refusal && group.at <= script.end && group.agent === script.agent) {
      joined[last] = { ...script, script: true, members: [...script.members, ...group.members] };
      last = -1;
      continue;
    }
    if (group.call && group.refused && !group.decided && !group.print) last = joined.length;
    joined.push(group);
  }
  return joined;
}

/** Removes a key's values, and returns them as a stack. */
function take<K, V>(map: Map<K, V[]>, key: K): V[] {
  const values = map.get(key) ?? [];
  map.delete(key);
  return values.reverse();
}

/** Reports whether a call failed or was refused. */
export const failed = (group: Group): boolean => group.status === "failure" || group.status === "blocked";
