// A call's arguments: edits as diffs, and all the rest by name.
import { Fragment, h, type VNode } from "preact";
import { useState } from "preact/hooks";
import type { Change, Changes } from "../model/changes";
import { pretty } from "../model/entry";
import { planOf } from "../model/plan";
import { isObject } from "../verify/json";
import { count, plain, relative } from "./format";
import { Pre } from "./parts";

const FIRST_LINES = 40;
const MORE_LINES = 5000;
const TAGS = { "+": "ins", "-": "del", " ": "span", "@": "i" };

export function Tally({ changes }: { changes: Change[] }): VNode {
  const lines = changes.flatMap((change) => change.lines);
  const [added, removed] = ["+", "-"].map((sign) => lines.filter((line) => line.sign === sign).length);
  return (
    <span class="tally">
      {!!added && <span class="good">+{added}</span>} {!!removed && <span class="bad">−{removed}</span>}
    </span>
  );
}

function Diff({ change, dir }: { change: Change; dir: string }): VNode {
  const [shown, setShown] = useState(FIRST_LINES);
  const hidden = change.lines.length - shown;
  return (
    <figure class="diff">
      <figcaption title={change.path}>{plain(relative(change.path, dir))}</figcaption>
      <pre>{change.lines.slice(0, shown).map((line) => h(TAGS[line.sign], null, plain(line.text)))}</pre>
      {hidden > 0 && (
        <button type="button" class="more" onClick={() => setShown(shown + MORE_LINES)}>
          Show {count(Math.min(hidden, MORE_LINES), "more line")}
        </button>
      )}
    </figure>
  );
}

const BOXES: Record<string, string> = { completed: "☑", in_progress: "▸", pending: "☐" };

function Value({ value, lines }: { value: unknown; lines?: number }): VNode {
  const plan = planOf(value)?.map((task) => `${BOXES[task.status] ?? `(${task.status})`} ${task.text}`);
  return <Pre text={plan?.join("\n") ?? (typeof value === "string" ? value : pretty(value))} lines={lines} />;
}

export function Fields({ value, lines }: { value: unknown; lines?: number }): VNode | null {
  if (!isObject(value)) return value === null || value === undefined ? null : <Value value={value} lines={lines} />;
  if (Object.keys(value).length === 0) return null;
  return (
    <dl class="fields">
      {Object.entries(value).map(([name, inner]) => (
        <Fragment key={name}>
          <dt>{plain(name)}</dt>
          <dd>
            <Value value={inner} lines={lines} />
          </dd>
        </Fragment>
      ))}
    </dl>
  );
}

export function Arguments({ changes, rest, dir, lines }: Changes & { dir: string; lines?: number }): VNode {
  return (
    <>
      {changes.map((change, i) => (
        <Diff key={i} change={change} dir={dir} />
      ))}
      <Fields value={rest} lines={lines} />
    </>
  );
}
