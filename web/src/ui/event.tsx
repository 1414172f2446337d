// One event of a conversation, beside the number of its capsule.
import type { ComponentChildren, VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { type Entry, entryOf, stepOf } from "../model/entry";
import type { Item } from "../model/reading";
import type { Group } from "../model/timeline";
import { text } from "../verify/json";
import type { Name } from "../verify/types";
import { CallView, StepLine } from "./call";
import { clock, count, midnight, moment, plain, sentence, uncoloured } from "./format";
import { Markdown } from "./markdown";
import { Clipped, Icon, Pre } from "./parts";
import { sessionLink } from "./route";
import { isAction, Trail } from "./trail";

/** What the events of one session share. */
export interface Stage {
  name: Name;
  dir: string;
  startedAt: number;
  /** Which calls the reader unfolded or folded, by group. It outlasts their elements. */
  unfolded: Map<number, boolean>;
  unfoldAll: boolean;
  /** The sub-agents whose work is hidden. */
  hidden: Set<string>;
  toggleAgent(id: string): void;
  /** The capsules of the session that keep action capsules. */
  actions(): Item[];
}

function Aside({
  label,
  tone = "",
  children,
}: {
  label: ComponentChildren;
  tone?: string;
  children?: ComponentChildren;
}): VNode {
  const [open, setOpen] = useState(false);
  if (!children) return <p class={`aside ${tone}`}>{label}</p>;
  return (
    <>
      <button type="button" class={`aside ${tone}`} aria-expanded={open} onClick={() => setOpen(!open)}>
        {label}
        <Icon name="right" />
      </button>
      {open && <div class="aside-body">{children}</div>}
    </>
  );
}

function Thought({ thought }: { thought: string }): VNode {
  const label = (
    <>
      <b>Thinking</b>
      <span>{plain(thought.slice(0, 200).replaceAll("**", ""))}</span>
    </>
  );
  return (
    <Aside label={label}>
      <Markdown text={thought} />
    </Aside>
  );
}

function Prompt({ entry, group, stage }: { entry: Entry; group: Group<Item>; stage: Stage }): VNode {
  const at = group.at / 1000;
  return (
    <div class="prompt">
      <p class="byline">
        <b>{group.agent ? "Task" : plain(entry.manner) || "Prompt"}</b>
        <time title={moment(at)}>{midnight(at) === midnight(stage.startedAt) ? clock(at) : moment(at)}</time>
      </p>
      <Clipped text={entry.text.trim()} lines={group.agent ? 3 : 12}>
        {(shown) => <p class="verbatim">{plain(uncoloured(shown))}</p>}
      </Clipped>
    </div>
  );
}

function Textless({ members }: Group<Item>): VNode {
  const [{ erased, fault, sequence, stored }] = members as [Item];
  if (erased) {
    return (
      <p class="absence">
        <b>{members.length > 1 ? `${count(members.length, "capsule")} were` : `A ${plain(erased.kind)} was`} erased</b>{" "}
        by {plain(erased.by)} on {moment(erased.at / 1000)}: {plain(erased.reason)}
      </p>
    );
  }
  return (
    <p class="absence fault">
      <b>Capsule {sequence} is broken.</b> {plain(sentence(fault ?? ""))}{" "}
      {stored?.canonical && "Its text is not shown here."}
    </p>
  );
}

function Body({
  entry,
  group,
  stage,
  current,
}: {
  entry: Entry;
  group: Group<Item>;
  stage: Stage;
  current: boolean;
}): VNode {
  const [, redraw] = useState({});
  const summary = <span>{plain(entry.summary) || group.kind}</span>;
  const action = group.members.findLast(isAction);
  const trail = action && <Trail item={action} name={stage.name} all={stage.actions} />;
  switch (group.kind) {
    case "action":
      return trail ?? summary;
    case "prompt":
      return <Prompt entry={entry} group={group} stage={stage} />;
    case "erased":
    case "broken":
      return <Textless {...group} />;
    case "approval":
    case "mismatch":
      return <StepLine step={stepOf(group.members[0] as Item)} name={stage.name} />;
    case "link":
      return (
        <Aside label={<a href={sessionLink({ ...stage.name, session: text(entry.body.session) })}>{summary}</a>} />
      );
    case "gap":
      return (
        <Aside tone="warn" label={[<Icon key="icon" name="warn" />, <b key="label">Gap</b>, summary]}>
          <Pre text={entry.text} />
        </Aside>
      );
    case "call":
    case "reply":
    case "thinking": {
      const toggle = (open: boolean): void => redraw([stage.unfolded.set(group.id, open)]);
      const open = stage.unfolded.get(group.id) ?? (stage.unfoldAll || current);
      return (
        <>
          {entry.thinking.trim() && <Thought thought={entry.thinking} />}
          {entry.text.trim() && <Markdown text={entry.text} lines={group.agent ? 12 : undefined} />}
          {entry.call && (
            <CallView entry={entry} call={entry.call} name={stage.name} dir={stage.dir} open={open} onToggle={toggle} />
          )}
          {trail}
          {!entry.call && !entry.text.trim() && !entry.thinking.trim() && <Aside label={summary} />}
        </>
      );
    }
    default:
      return (
        <Aside label={summary} tone={entry.status === "failure" ? "bad" : ""}>
          {entry.text && <Pre text={uncoloured(entry.text)} />}
        </Aside>
      );
  }
}

interface Props {
  group: Group<Item>;
  stage: Stage;
  /** The address names one of its capsules. */
  current: boolean;
  /** A sub-agent's work begins or goes on here. */
  begins: boolean;
}

export function Event({ group, stage, current, begins }: Props): VNode {
  const entry = useMemo(() => entryOf(group), [group.members[0], group.members.length, group.members.at(-1)]);
  const { agent } = group;
  const hidden = agent !== undefined && stage.hidden.has(agent.id);
  return (
    <article
      id={`event-${group.id}`}
      class={`event is-${group.kind.replace(/\W/g, "")} ${current ? "current" : ""} ${agent ? "nested" : ""} ${begins ? "begins" : ""}`}
      style={{ "--depth": Math.min(agent?.depth ?? 0, 4) }}
      tabIndex={-1}
    >
      <a
        class="number"
        href={sessionLink(stage.name, entry.sequence, true)}
        aria-label={`Open capsule ${entry.sequence}`}
      >
        {entry.sequence}
      </a>
      <div class="body">
        {agent && begins && (
          <button
            type="button"
            class="aside sub-agent"
            aria-expanded={!hidden}
            onClick={() => stage.toggleAgent(agent.id)}
          >
            <Icon name="branch" />
            <b>Sub-agent</b>
            <span>
              {plain(agent.id)}
              {!agent.starter && ", started by an unknown call"}
            </span>
            <Icon name="right" />
          </button>
        )}
        {!hidden && <Body entry={entry} group={group} stage={stage} current={current} />}
      </div>
    </article>
  );
}
