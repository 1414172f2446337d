import { list, type Members, number, object, text } from "./json";

/** As much of a capsule's signed text as it takes to check, place and count it. */
export interface Header {
  id: string;
  parentId: string;
  kind: string;
  /** Empty for the main agent. */
  subAgent: string;
  /** In microseconds. Zero if the capsule has no time of its own. */
  at: number;
  sealedAt: number;
  durationMs: number;
  status: string;
  authority: string;
  /** The idempotency key, within its origin. */
  key: string;
  callId: string;
  fingerprint: string;
  dir: string;
  tokens: number;
  /** The start of the prompt that this capsule is the first to tell of. */
  asks: string;
  /** The start of the prompt that a call hands on. */
  delegates: string;
  /** Of a request from the voice page, and of a prompt that may repeat one: the text that the agent was given. */
  relayed: string;
}

export function microseconds(time: unknown): number {
  const finer = /\.\d{3}(\d{1,3})/.exec(text(time))?.[1] ?? "";
  return Date.parse(text(time)) * 1000 + Number(finer.padEnd(3, "0")) || 0;
}

export const environmentOf = (capsule: Members): Members => object(object(capsule.context).environment);

const tokenNames = [
  ["input", "input_tokens", "prompt_tokens"],
  ["output", "output_tokens", "completion_tokens"],
  ["cache_read", "cache_read_input_tokens"],
  ["cache_write", "cache_creation_input_tokens"],
];

const tokensOf = (usage: Members): number =>
  tokenNames.reduce((sum, names) => sum + number(names.map((name) => usage[name]).find((n) => n !== undefined)), 0);

/** agent-capsule has no kinds, and repeats the prompt in each capsule: `lastRequest` is the one before. */
export function readHeader(capsule: Members, lastRequest: string): Header {
  const environment = environmentOf(capsule);
  const meta = object(environment.purser);
  const trigger = object(capsule.trigger);
  const execution = object(capsule.execution);
  const [call] = list(execution.tool_calls);
  const kind = text(meta.kind) || (call ? "call" : capsule.type === "chat" ? "reply" : "note");
  const request = text(trigger.request);
  const asks = kind === "prompt" || (!meta.kind && request !== lastRequest);
  const at = microseconds(trigger.timestamp ?? environment.timestamp);
  const sealedAt = microseconds(meta.sealed_at);
  const agentId = text(object(capsule.context).agent_id);
  return {
    id: text(capsule.id),
    parentId: text(capsule.parent_id),
    kind,
    subAgent: agentId === capsule.domain || !meta.kind ? "" : agentId,
    // What a transcript left undated has the time of sealing, perhaps months later.
    at: meta.origin === "transcript" && at === sealedAt ? 0 : at,
    sealedAt,
    durationMs: number(execution.duration_ms),
    status: statusOf(capsule),
    authority: text(object(capsule.authority).type),
    key: meta.key ? `${meta.origin === "hook" ? "transcript" : text(meta.origin)} ${text(meta.key)}` : "",
    callId: text(meta.call_id) || (kind === "decision" ? "" : text(meta.key)),
    fingerprint: text(meta.fingerprint),
    dir: text(environment.cwd),
    tokens: tokensOf(object(execution.resources_used)),
    asks: asks ? request.trim().slice(0, 200) : "",
    delegates: text(object(object(call).arguments).prompt)
      .trim()
      .slice(0, 200),
    relayed: relayedBy(capsule, meta, kind === "prompt" ? request : "").trim(),
  };
}

const requestLabel = "[purser request ";

function relayedBy(capsule: Members, meta: Members, prompt: string): string {
  if (meta.origin !== "voice") return prompt.startsWith(requestLabel) ? prompt : "";
  const delivered = text(object(object(capsule.outcome).result).delivered);
  return delivered && `${requestLabel}${text(meta.key)}]\n${delivered}`;
}

/** agent-capsule may call a capsule a success whose call failed. */
function statusOf(capsule: Members): string {
  const status = text(object(capsule.outcome).status);
  const call = object(list(object(capsule.execution).tool_calls)[0]);
  return status === "success" && call.success === false && !environmentOf(capsule).purser ? "failure" : status;
}
