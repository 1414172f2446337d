// Reads an event's capsules for the screen, by the rules of internal/timeline.
import { environmentOf } from "../verify/header";
import { isObject, list, type Members, number, object, parseExactly, text } from "../verify/json";
import type { Item } from "./reading";
import type { Group } from "./timeline";

export interface Entry {
  /** The main capsule: of a call, the one with its arguments. */
  sequence: number;
  status: string;
  summary: string;
  /** A prompt, a reply, the body of a note, or the prose that went with a call. */
  text: string;
  thinking: string;
  model: string;
  /** How a prompt came from the voice page. */
  manner: string;
  body: Members;
  call?: Call;
}

export interface Call {
  tool: string;
  arguments: unknown;
  result: unknown;
  durationMs: number;
  sideEffects: string[];
  authority: Members;
  /** The agent told of the call. Otherwise only the gate did. */
  reported: boolean;
  /** What the gate and people said, in the order of the chain. */
  steps: Step[];
}

export type Effect = "passed" | "flagged" | "approved" | "asked" | "held" | "rejected" | "denied" | "mismatch";

export interface Step {
  kind: string;
  sequence: number;
  effect: Effect;
  by: string;
  summary: string;
  body: Members;
}

/** Parses a capsule that passed. Any other has no content. */
export const contentOf = (item: Item | undefined): Members =>
  item?.header ? object(parseExactly(item.stored?.canonical ?? "{}")) : {};

export function pretty(value: unknown): string {
  try {
    return JSON.stringify(value, null, 2) ?? "";
  } catch {
    return "(nested too deeply to lay out: see the capsule's signed text)";
  }
}

/** Returns what a person would read in a result: a string, the text of content blocks, or a command's output. */
export function readable(value: unknown): string {
  if (value === null || value === undefined || typeof value === "string") return value ?? "";
  if (Array.isArray(value) && value.every((block) => typeof object(block).text === "string")) {
    return value.map((block) => text(block.text).replace(/\n$/, "")).join("\n");
  }
  if (isObject(value) && typeof value.output === "string") {
    const { output, exit_code, metadata, ...rest } = value;
    const code = exit_code ?? object(metadata).exit_code;
    if (Object.keys(rest).length === 0) return code ? `Exit code ${pretty(code)}\n${output}` : output;
  }
  return pretty(value);
}

function describe(item: Item | undefined, capsule: Members, kind: string): Entry {
  const [reasoning, outcome] = [object(capsule.reasoning), object(capsule.outcome)];
  const meta = object(environmentOf(capsule).purser);
  const sent = meta.origin === "voice" ? object(outcome.result) : {};
  const result = kind === "call" ? "" : text(sent.delivered) || readable(outcome.result);
  const prose = [text(reasoning.analysis), result].filter(Boolean);
  const how = sent.source === "spoken" ? "Said aloud" : sent.source === "typed" ? "Typed on the page" : "";
  return {
    sequence: item?.sequence ?? 0,
    status: item?.header?.status ?? "",
    summary: text(outcome.summary),
    text: kind === "prompt" ? text(object(capsule.trigger).request) : [...new Set(prose)].join("\n\n"),
    thinking: kind === "prompt" ? "" : text(reasoning.reasoning),
    model: text(reasoning.model) || text(environmentOf(capsule).model),
    manner: how && meta.sender ? `${how} by ${text(meta.sender)}` : how,
    body: object(outcome.result),
  };
}

function effectOf(kind: string, status: string, authority: Members, body: Members): Effect {
  if (kind === "mismatch") return "mismatch";
  if (kind === "approval") return body.approved === true ? "approved" : "rejected";
  if (status === "blocked") return authority.type === "escalated" ? "held" : authority.approver ? "rejected" : "denied";
  if (status === "pending") return "asked";
  if (authority.type === "human_approved") return "approved";
  return body.verdict === "allow" ? "passed" : "flagged";
}

export function stepOf(item: Item): Step {
  const capsule = contentOf(item);
  const { kind = "", status = "" } = item.header ?? {};
  const { sequence, summary, body } = describe(item, capsule, kind);
  const authority = object(capsule.authority);
  return {
    kind,
    sequence,
    summary,
    body,
    by: text(authority.approver),
    effect: effectOf(kind, status, authority, body),
  };
}

const toolCall = (capsule: Members): Members => object(list(object(capsule.execution).tool_calls)[0]);

export function entryOf({ kind, members, script }: Group<Item>): Entry {
  if (kind !== "call") return describe(members[0], contentOf(members[0]), kind);
  const ordered = members.toSorted((a, b) => a.sequence - b.sequence);
  const last = (wanted: string): Item | undefined => ordered.findLast((item) => item.header?.kind === wanted);
  const first = last(script ? "decision" : "call") ?? last("decision") ?? last("result");
  const end = last("result") ?? last("call");
  const main = contentOf(first);
  const ending = end === first ? main : contentOf(end);
  const entry = describe(first, main, kind);
  // Leave to run is no proof that it ran.
  entry.status = end?.header?.status ?? (entry.status === "blocked" ? "blocked" : "pending");
  const effects = (capsule: Members): string[] => list(object(capsule.outcome).side_effects).map(text);
  const settled = effects(ending).length > 0 || entry.status === "failure" || entry.status === "blocked";
  entry.call = {
    tool: text(toolCall(main).tool),
    arguments: toolCall(main).arguments,
    result: toolCall(ending).result,
    durationMs: number(object(ending.execution).duration_ms) || number(toolCall(ending).duration_ms),
    sideEffects: effects(settled ? ending : main),
    authority: object((end?.header?.authority === "human_approved" ? ending : main).authority),
    reported: last("call") !== undefined && !script,
    steps: ordered.filter((item) => !["call", "result", "action"].includes(item.header?.kind ?? "")).map(stepOf),
  };
  return entry;
}
