// Small pieces that several views use.
import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import { count, hue, plain } from "./format";

const ICONS = {
  check: "M3.5 8.5l3 3 6-7",
  cross: "M4 4l8 8M12 4l-8 8",
  stop: "M8 2a6 6 0 100 12A6 6 0 008 2zM3.8 3.8l8.4 8.4",
  wait: "M8 2a6 6 0 100 12A6 6 0 008 2zM8 5v3.2l2 1.3",
  unknown: "M4.5 8h7",
  warn: "M8 2.2l6.3 11.3H1.7zM8 6.5v3M8 11.4v.1",
  sealed: "M8 1.5l5.5 2v4c0 3.4-2.3 5.8-5.5 7-3.2-1.2-5.5-3.6-5.5-7v-4zM5.6 8l1.7 1.7 3.1-3.5",
  broken: "M8 1.5l5.5 2v4c0 3.4-2.3 5.8-5.5 7-3.2-1.2-5.5-3.6-5.5-7v-4zM8 5v3.2M8 10.5v.1",
  search: "M7 2.5a4.5 4.5 0 100 9 4.5 4.5 0 000-9zM10.4 10.4L14 14",
  open: "M8 10.5v-8M5 5.5l3-3 3 3M2.5 10v3.5h11V10",
  theme: "M8 2a6 6 0 100 12A6 6 0 008 2zM8 2v12M8 5.5l2.8-2.7M8 9l4.8-4.5M8 12.5l5.8-5.4",
  keys: "M1.5 4h13v8h-13zM4.5 6.5v.1M7 6.5v.1M9.2 6.5v.1M11.5 6.5v.1M5 9.5h6",
  right: "M6 3.5L10.5 8 6 12.5",
  mic: "M8 1.5a2 2 0 00-2 2v4a2 2 0 004 0v-4a2 2 0 00-2-2zM3.5 7.5a4.5 4.5 0 009 0M8 12v2.5",
  unheard: "M8 1.5a2 2 0 00-2 2v4a2 2 0 004 0v-4a2 2 0 00-2-2zM3.5 7.5a4.5 4.5 0 009 0M8 12v2.5M2 2l12 12",
  send: "M8 13V3M3.5 7.5L8 3l4.5 4.5",
  branch: "M4 2v5a3 3 0 003 3h6M10 7l3 3-3 3",
};

export type IconName = keyof typeof ICONS;

export function Icon({ name }: { name: IconName }): VNode {
  return (
    <svg class={`icon ${name}`} viewBox="0 0 16 16" aria-hidden="true">
      <path d={ICONS[name]} />
    </svg>
  );
}

export function Agent({ name }: { name: string }): VNode {
  return (
    <span class="agent" style={{ "--hue": hue(name) }}>
      {plain(name)}
    </span>
  );
}

/** A whole screen that has nothing else to show. */
export function Notice({ title, children }: { title: string; children: ComponentChildren }): VNode {
  return (
    <section class="notice">
      <h1>{title}</h1>
      {children}
    </section>
  );
}

export function Copy({ text, what, label = "Copy" }: { text: string; what: string; label?: string }): VNode | null {
  const [copied, setCopied] = useState("");
  if (!navigator.clipboard) return null;
  const copy = (): void => void navigator.clipboard.writeText(text).then(() => setCopied(text));
  return (
    <button type="button" class="quiet" title={`Copy ${what}`} onClick={copy}>
      {copied === text ? "Copied" : label}
    </button>
  );
}

/** Shows the start of a long text, and the rest when asked. */
export function Clipped(props: { text: string; lines: number; children: (shown: string) => ComponentChildren }): VNode {
  const { text, lines, children } = props;
  const [all, setAll] = useState(false);
  const start = text
    .slice(0, lines * 150)
    .split("\n", lines)
    .join("\n");
  const clips = text.length - start.length > 200;
  return (
    <>
      {children(clips && !all ? `${start.toWellFormed()} …` : text)}
      {clips && (
        <button type="button" class="more" aria-expanded={all} onClick={() => setAll(!all)}>
          {all ? "Show less" : `Show all ${count(text.length, "character")}`}
        </button>
      )}
    </>
  );
}

export function Pre({ text, lines = 14 }: { text: string; lines?: number }): VNode {
  return (
    <Clipped text={text.trimEnd()} lines={lines}>
      {(shown) => <pre>{plain(shown)}</pre>}
    </Clipped>
  );
}
