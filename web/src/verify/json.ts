// Reading JSON that anybody may have written.

export type Members = Record<string, unknown>;

export const isObject = (value: unknown): value is Members =>
  typeof value === "object" && value !== null && !Array.isArray(value);

// Each of these gives an empty value in place of one of another type.
export const object = (value: unknown): Members => (isObject(value) ? value : {});
export const list = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
export const text = (value: unknown): string => (typeof value === "string" ? value : "");
export const number = (value: unknown): number => (typeof value === "number" ? value : 0);

export const isCount = (value: unknown): value is number => Number.isSafeInteger(value) && (value as number) >= 0;

function membersWritten(source: string): number {
  let count = 0;
  for (let i = 0; i < source.length; i++) {
    if (source[i] === ":") count++;
    if (source[i] !== '"') continue;
    for (let escaped = true; escaped; ) {
      i = source.indexOf('"', i + 1);
      escaped = false;
      for (let before = i - 1; source[before] === "\\"; before--) escaped = !escaped;
    }
  }
  return count;
}

/** Parses JSON, and throws on what two parsers could read differently. */
export function parseStrictly(source: string): unknown {
  const parsed: unknown = JSON.parse(source);
  let members = 0;
  for (const stack = [parsed]; stack.length > 0; ) {
    const value = stack.pop();
    if (typeof value === "string" && !value.isWellFormed()) throw new SyntaxError("a string has half a character");
    if (typeof value !== "object" || value === null) continue;
    const names = Array.isArray(value) ? [] : Object.keys(value);
    members += names.length;
    for (const inner of [...names, ...Object.values(value)]) stack.push(inner);
  }
  if (members !== membersWritten(source)) throw new SyntaxError("an object has one name twice");
  return parsed;
}

/** Returns a JSON object's members, and none for any other text. */
export function parseObject(source: string): Members {
  try {
    return object(parseStrictly(source));
  } catch {
    return {};
  }
}

/** Parses JSON for a reader. An integer that a number would round keeps its digits, as a string. */
export function parseExactly(source: string): unknown {
  const exact = (_: string, value: unknown, context?: { source?: string }): unknown =>
    typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source ?? "")
      ? context?.source
      : value;
  try {
    if (/[:,[-]\d{16}/.test(source)) return JSON.parse(source, exact);
  } catch {
    // It is nested too deeply for a reviver.
  }
  return JSON.parse(source);
}
