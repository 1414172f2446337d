// Search within a file, which has no index. It reads a query as `purser search` does.
import { readable } from "../model/entry";
import { readHeader } from "../verify/header";
import { list, object, parseObject, text } from "../verify/json";
import type { Hit } from "./source";

/** Splits a query into words, and phrases in double quotes. Nothing else in it is special. */
export function termsOf(query: string): RegExp[] {
  return [...query.matchAll(/"([^"]+)"(?=\s|$)|\S+/g)].map(
    ([word, phrase]) => new RegExp((phrase ?? word).replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "iu"),
  );
}

function strings(value: unknown, depth = 0): string[] {
  if (typeof value === "string") return [value];
  return typeof value === "object" && value && depth < 64
    ? Object.values(value).flatMap((inner) => strings(inner, depth + 1))
    : [];
}

const CONTEXT = 80;

export function findIn(
  canonical: string,
  terms: RegExp[],
  kind: string,
): Pick<Hit, "at" | "label" | "excerpts"> | undefined {
  const capsule = parseObject(canonical);
  const header = readHeader(capsule, "");
  const [reasoning, outcome] = [object(capsule.reasoning), object(capsule.outcome)];
  const call = object(list(object(capsule.execution).tool_calls)[0]);
  const prose = call.tool ? [] : [readable(outcome.result)];
  const gate = ["decision", "approval", "mismatch"].includes(header.kind);
  const body = object(outcome.result);
  const kinds: Record<string, string[]> = {
    prompt: header.asks ? [text(object(capsule.trigger).request)] : [],
    reply: [text(reasoning.analysis), ...(header.kind === "reply" ? prose : [])],
    thinking: [text(reasoning.reasoning)],
    call: gate ? [] : [text(call.tool), ...strings(call.arguments)],
    output: strings(call.result),
    gate: gate ? [text(outcome.summary), text(body.reason), text(body.note)] : [],
    note: header.kind === "note" || header.kind === "gap" ? [text(outcome.summary), ...prose] : [],
  };
  const words = (kind ? (kinds[kind] ?? []) : Object.values(kinds).flat()).filter(Boolean).join("\n");
  if (!words || !terms.every((term) => term.test(words))) return undefined;
  const first = terms[0]?.exec(words);
  const from = Math.max((first?.index ?? 0) - CONTEXT, 0);
  const to = (first?.index ?? 0) + (first?.[0].length ?? 0) + 2 * CONTEXT;
  const excerpt = `${from > 0 ? "…" : ""}${words.slice(from, to).toWellFormed()}${to < words.length ? "…" : ""}`;
  const any = new RegExp(`(${terms.map((term) => term.source).join("|")})`, "iu");
  return {
    at: header.at / 1000,
    label: text(call.tool) || header.kind,
    excerpts: [first ? excerpt.split(any) : [excerpt]],
  };
}
