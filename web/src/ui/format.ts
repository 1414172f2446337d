// Numbers, times and others' text, made fit for the screen.

const formats = new Map<string, Intl.DateTimeFormat>();

function dated(options: Intl.DateTimeFormatOptions): (at: number) => string {
  return (at) => {
    const key = JSON.stringify(options);
    const format = formats.get(key) ?? new Intl.DateTimeFormat(undefined, options);
    formats.set(key, format);
    return at > 0 && at < 8e15 ? format.format(at) : "";
  };
}

export const clock = dated({ hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
export const shortDay = dated({ day: "numeric", month: "short", year: "numeric" });
export const moment = dated({ dateStyle: "medium", timeStyle: "short", hourCycle: "h23" });
const longDay = dated({ weekday: "long", day: "numeric", month: "long", year: "numeric" });

/** The local midnight before a time, moved by a number of days. */
export function midnight(at: number, days = 0): number {
  const date = new Date(at);
  return new Date(date.getFullYear(), date.getMonth(), date.getDate() + days).getTime();
}

export function dayName(at: number): string {
  if (midnight(at) === midnight(Date.now())) return "Today";
  return midnight(at, 1) === midnight(Date.now()) ? "Yesterday" : longDay(at) || "Undated";
}

export const whole = (n: number): string => n.toLocaleString("en");

export const brief = (n: number): string =>
  n < 10_000
    ? whole(n)
    : n.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 }).replace("K", "k");

export const count = (n: number, noun: string): string => `${whole(n)} ${noun}${n === 1 ? "" : "s"}`;

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(ms < 10_000 ? 1 : 0)} s`;
  if (ms < 5_400_000) return `${Math.round(ms / 60_000)} min`;
  return ms < 172_800_000 ? `${(ms / 3_600_000).toFixed(1)} h` : `${Math.round(ms / 86_400_000)} days`;
}

export const lastPart = (path: string): string => path.split(/[\\/]/).findLast(Boolean) ?? path;

export const sentence = (text: string): string => `${text.charAt(0).toUpperCase()}${text.slice(1).replace(/\.$/, "")}.`;

/** Shortens the paths within a folder. */
export const relative = (text: string, dir: string): string =>
  dir.length > 1 ? text.replaceAll(` ${dir}/`, " ").replace(new RegExp(`^${dir.replace(/\W/g, "\\$&")}/`), "") : text;

/** Spells out the characters that could hide text or reorder it, so that a command reads as it runs. */
export function plain(text: string): string {
  return text.replace(
    /\r(?!\n)|[^\P{Cc}\t\n\r]|[\u202a-\u202e\u2066-\u2069\u200b\ufeff]/gu,
    (character) => `‹U+${character.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}›`,
  );
}

/** Drops a terminal's colours, and breaks the lines that a progress bar wrote over. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: escape sequences are what it looks for
export const uncoloured = (text: string): string => text.replace(/\x1b\[[\d;?]*[A-Za-z]/g, "").replace(/\r\n?/g, "\n");

/** A hue that stays with a name. */
export const hue = (name: string): number =>
  [...name].reduce((sum, letter) => (sum * 37 + letter.charCodeAt(0)) % 359, 11);
