// One capsule: its six sections, its seal and the capsules that it is linked with.

import { Fragment, type VNode } from "preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { contentOf } from "../model/entry";
import type { Item, Reading } from "../model/reading";
import { isObject, type Members, object } from "../verify/json";
import { Fields } from "./arguments";
import { offerFocus } from "./context";
import { moment, plain, sentence } from "./format";
import { Copy, Icon, Pre } from "./parts";
import { sessionLink } from "./route";

const SECTIONS = ["trigger", "context", "reasoning", "authority", "execution", "outcome"];
const MAX_LINKS = 30;

const isEmpty = (value: unknown): boolean =>
  value === null || value === "" || (typeof value === "object" && Object.keys(value).length === 0);

/** Lifts the members of inner objects to the top, and leaves out what is empty. */
function flat(section: unknown, levels = 2): Members {
  const members = Object.entries(object(section)).flatMap(([name, value]): [string, unknown][] => {
    const inner = name === "tool_calls" && Array.isArray(value) && value.length === 1 ? value[0] : value;
    if (isEmpty(value)) return [];
    if (levels === 0 || !isObject(inner)) return [[name, value]];
    const prefix = ["environment", "tool_calls", "resources_used"].includes(name) ? "" : `${name}.`;
    const lifted = Object.entries(flat(inner, levels - 1)).map(([key, leaf]): [string, unknown] => [
      prefix + key,
      leaf,
    ]);
    return lifted.map(([key, leaf]) => [
      name !== "tool_calls" && key in object(section) ? `${name}.${key}` : key,
      leaf,
    ]);
  });
  return Object.fromEntries(members);
}

function linksOf({ items, groups }: Reading, item: Item, capsule: Members): [relation: string, item: Item][] {
  const { id, parentId } = item.header ?? {};
  const promptId = object(capsule.trigger).correlation_id;
  const together = new Set(groups.findLast((group) => group.members.includes(item))?.members);
  const relation = (other: Item): string => {
    if (other === item) return "";
    if (parentId && other.header?.id === parentId) return "Caused by";
    if (promptId && other.header?.id === promptId) return "Its prompt";
    if (id && other.header?.parentId === id) return "Led to";
    if (item.header && together.has(other)) return "Same call";
    return other.sequence === item.sequence - 1 ? "Before it" : other.sequence === item.sequence + 1 ? "After it" : "";
  };
  return items
    .filter(relation)
    .slice(0, MAX_LINKS)
    .map((other) => [relation(other), other]);
}

const kindOf = ({ header, erased }: Item): string => plain(header?.kind ?? (erased ? "erased" : "broken"));

export function Inspector({ reading, item, onClose }: { reading: Reading; item: Item; onClose(): void }): VNode {
  const { name } = reading;
  const { header, stored, fault, erased, sequence } = item;
  const capsule = useMemo(() => contentOf(item), [item]);
  const links = useMemo(() => linksOf(reading, item, capsule), [item, reading.groups]);
  const [raw, setRaw] = useState(false);
  const element = useRef<HTMLElement>(null);
  useEffect(() => offerFocus(element.current), []);
  const seal = {
    hash: stored?.hash ?? "",
    previous: capsule.previous_hash ?? erased?.previous ?? "",
    signature: stored?.signature ?? "",
    key: fault ? "" : item.key,
    leaf: stored && stored.leaf >= 0 ? stored.leaf : "",
    sealed: moment((header?.sealedAt ?? 0) / 1000),
    id: header?.id ?? "",
  };
  return (
    <aside class="inspector" aria-label={`Capsule ${sequence}`} tabIndex={-1} ref={element}>
      <header>
        <h2>
          Capsule {sequence} <span class="muted">{kindOf(item)}</span>
        </h2>
        <Copy text={location.href} what="the link to this capsule" label="Copy link" />
        <button type="button" class="quiet" aria-label="Close the capsule" onClick={onClose}>
          <Icon name="cross" />
        </button>
      </header>
      <p class={`verdict ${fault ? "bad" : "good"}`}>
        <Icon name={fault ? "broken" : "sealed"} />
        {fault
          ? plain(sentence(fault))
          : erased
            ? "Its text was erased. Its signature and link hold."
            : "Its hash, signature and link hold."}
      </p>
      {header &&
        SECTIONS.map((section) => (
          <section key={section}>
            <h3>{section}</h3>
            <Fields key={sequence} value={flat(capsule[section])} lines={6} />
          </section>
        ))}
      {stored && (
        <section>
          <h3>
            seal <Copy text={stored.hash} what="the hash" label="Copy hash" />
          </h3>
          <Fields value={flat(seal)} />
        </section>
      )}
      <section>
        <h3>linked capsules</h3>
        <dl class="fields">
          {links.map(([relation, other]) => (
            <Fragment key={other.sequence}>
              <dt>{relation}</dt>
              <dd>
                <a href={sessionLink(name, other.sequence, true)}>
                  {other.sequence} {kindOf(other)}
                </a>
              </dd>
            </Fragment>
          ))}
        </dl>
      </section>
      {stored?.canonical && (
        <section>
          <button type="button" aria-expanded={raw} onClick={() => setRaw(!raw)}>
            {fault ? "Show the text, which is not verified" : "Show the signed text"}
          </button>
          {raw && <Pre text={stored.canonical} lines={30} />}
        </section>
      )}
    </aside>
  );
}
