// Finds the edits in a call's arguments by their shape, whichever agent made the call.
import { diffArrays } from "diff";
import { isObject, list, type Members, object, text } from "../verify/json";

export interface Line {
  /** "@" stands between two places in a file. */
  sign: "+" | "-" | " " | "@";
  text: string;
}

export interface Change {
  path: string;
  lines: Line[];
}

export interface Changes {
  changes: Change[];
  /** The arguments that the changes do not show. */
  rest: unknown;
}

const PATHS = ["file_path", "filePath", "path", "target_file", "notebook_path"];
const OLD = ["old_string", "oldString", "old_text", "oldText", "old_str"];
const NEW = ["new_string", "newString", "new_text", "newText", "new_str"];
const WHOLE = ["content", "contents", "file_text", "new_source", ...NEW];

const nameIn = (members: Members, names: string[]): string | undefined =>
  names.find((name) => typeof members[name] === "string");

const linesOf = (source: string): string[] => (source === "" ? [] : source.replace(/\r?\n$/, "").split(/\r?\n/));

const signed = (sign: Line["sign"], lines: string[]): Line[] => lines.map((line) => ({ sign, text: line }));

function compare(before: string, after: string): Line[] {
  const [old, now] = [linesOf(before), linesOf(after)];
  // Past the limit, finding what they share would stall the page.
  const parts = diffArrays(old, now, { maxEditLength: 400 });
  if (!parts) return [...signed("-", old), ...signed("+", now)];
  return parts.flatMap((part) => signed(part.added ? "+" : part.removed ? "-" : " ", part.value));
}

function readPatch(patch: string): Change[] {
  const changes: Change[] = [];
  for (const line of linesOf(patch)) {
    const [, verb, path] = /^\*\*\* (Add|Update|Delete) File: (.*)/.exec(line) ?? [];
    const sign = line[0];
    if (path !== undefined)
      changes.push({ path, lines: verb === "Delete" ? [{ sign: "@", text: "the file is deleted" }] : [] });
    else if (sign === "+" || sign === "-" || sign === " ") changes.at(-1)?.lines.push({ sign, text: line.slice(1) });
    else if (line !== "*** End Patch")
      changes.at(-1)?.lines.push({ sign: line ? "@" : " ", text: line.replace(/^@@ ?/, "") });
  }
  return changes;
}

function readBlocks(blocks: string): Line[][] {
  const block = /^[-<]{3,} SEARCH\r?\n([\s\S]*?)^={3,}\r?\n([\s\S]*?)^[+>]{3,} REPLACE/gm;
  return [...blocks.slice(0, 200_000).matchAll(block)].map(([, before = "", after = ""]) => compare(before, after));
}

function readEdit(edit: unknown): Line[] | undefined {
  const members = object(edit);
  const [old, now] = [nameIn(members, OLD), nameIn(members, NEW)];
  return old && now ? compare(text(members[old]), text(members[now])) : undefined;
}

const isPatch = (value: unknown): value is string => text(value).startsWith("*** Begin Patch");

export function changesOf(input: unknown): Changes {
  if (isPatch(input)) return { changes: readPatch(input), rest: {} };
  if (!isObject(input)) return { changes: [], rest: input };
  const without = (...names: (string | undefined)[]): Members =>
    Object.fromEntries(Object.entries(input).filter(([name]) => !names.includes(name)));
  const patch = Object.keys(input).find((name) => isPatch(input[name]));
  if (patch) return { changes: readPatch(text(input[patch])), rest: without(patch) };

  const path = nameIn(input, PATHS);
  const whole = nameIn(input, WHOLE);
  const found = (hunks: Line[][], ...names: (string | undefined)[]): Changes => ({
    changes: [
      {
        path: text(input[path ?? ""]),
        lines: hunks.flatMap((lines, i) => [...signed("@", i > 0 ? [""] : []), ...lines]),
      },
    ],
    rest: without(path, ...names),
  });
  if (!path) return { changes: [], rest: input };
  const edit = readEdit(input);
  if (edit) return found([edit], nameIn(input, OLD), nameIn(input, NEW));
  const edits = list(input.edits).map(readEdit);
  if (edits.length > 0 && edits.every((lines) => lines !== undefined)) return found(edits, "edits");
  const blocks = readBlocks(text(input.diff));
  if (blocks.length > 0) return found(blocks, "diff");
  return whole ? found([signed("+", linesOf(text(input[whole])))], whole) : { changes: [], rest: input };
}
