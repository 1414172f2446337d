// The tree of action capsules that an event's own are in.
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { type Statement, statementOf, stateOf, treeOf } from "../model/action";
import { contentOf } from "../model/entry";
import type { Item } from "../model/reading";
import { object, text } from "../verify/json";
import type { Name } from "../verify/types";
import { useLoaded, useShared } from "./context";
import { plain } from "./format";
import { Icon } from "./parts";
import { sessionLink } from "./route";

const MOST = 1000;

export const isAction = (item: Item): boolean => item.header?.kind === "action";

const read = (item: Item, name: Name): Statement =>
  statementOf(object(object(contentOf(item).outcome).result), name, item.sequence);

const label = (statement: Statement): string =>
  plain([text(object(statement.capsule?.effect).type), stateOf(statement)].filter(Boolean).join(": "));

function Tree({ id, name, all }: { id: string; name: Name; all(): Item[] }): VNode {
  const { source, version } = useShared();
  const listed = useLoaded(async () => source.live?.trail(id), [id], version);
  // What this browser has verified wins over what the server lists.
  const own = all().map((item) => read(item, name));
  const verified = new Set(own.map((statement) => statement.id));
  const others = listed.value?.filter((statement) => !verified.has(statement.id)) ?? [];
  const tree = treeOf([...own, ...others], id);
  return (
    <div class="aside-body trail">
      <ol aria-label="Trail">
        {tree.slice(0, MOST).map(([statement, depth]) => (
          <li key={statement.id} class={depth > 0 ? "child" : ""} style={{ "--level": Math.min(depth, 8) }}>
            <a href={sessionLink(statement, statement.sequence, true)}>{label(statement)}</a>
            <span>{plain(text(object(statement.capsule?.chain).relation))}</span>
            <code title={plain(statement.id)}>{plain(statement.id.slice(0, 12))}</code>
            {!verified.has(statement.id) && <span>as the server lists it</span>}
          </li>
        ))}
      </ol>
      {tree.length >= MOST && <p>Only the first {MOST} are shown.</p>}
      {!listed.value && !listed.busy && <p>Statements in other sessions are not shown.</p>}
    </div>
  );
}

export function Trail({ item, name, all }: { item: Item; name: Name; all(): Item[] }): VNode {
  const [open, setOpen] = useState(false);
  const statement = read(item, name);
  return (
    <>
      <button type="button" class="aside" aria-expanded={open} onClick={() => setOpen(!open)}>
        <b>Action</b>
        <span>{label(statement)}</span>
        <Icon name="right" />
      </button>
      {open && <Tree id={statement.id} name={name} all={all} />}
    </>
  );
}
