// A session, read as a conversation.
import type { VNode } from "preact";
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { type Item, Reading, type Tampering } from "../model/reading";
import { failed, type Group } from "../model/timeline";
import { type Name, nameKey, OWN, sameName } from "../verify/types";
import { useKeys, useShared, useTitle } from "./context";
import { Conversation, type Jump } from "./conversation";
import type { Stage } from "./event";
import { brief, clock, count, duration, moment, plain, sentence } from "./format";
import { Inspector } from "./inspector";
import { Agent, Notice } from "./parts";
import { go, link, type Route, sessionLink } from "./route";
import { SessionSeal } from "./seal";
import { isAction } from "./trail";

function useReading(name: Name, tampering: Tampering | undefined): Reading {
  const { source, pin, listeners } = useShared();
  const [, redraw] = useState({});
  const [edition, setEdition] = useState({});
  const reading = useMemo(
    () => new Reading(source, name, { pin, tampering, onChange: () => redraw({}), onOutdated: () => setEdition({}) }),
    [source, nameKey(name), pin, tampering, edition],
  );
  useLayoutEffect(() => {
    const listen = (names: Name[] | undefined): void => {
      if (!names || names.some((other) => sameName(other, name) || sameName(other, OWN))) void reading.refresh();
    };
    listeners.add(listen);
    void reading.refresh();
    return () => {
      listeners.delete(listen);
      reading.close();
    };
  }, [reading]);
  return reading;
}

/** Keeps the end in view while a live session grows, if that is where the reader is. */
function useFollowing(reading: Reading): void {
  const { scrollHeight } = document.documentElement;
  const settled = useRef<Reading | undefined>(undefined);
  const atEnd = settled.current === reading && scrollY + innerHeight >= scrollHeight - 40;
  useLayoutEffect(() => {
    if (atEnd) scrollTo(0, document.documentElement.scrollHeight);
    if (reading.done) settled.current = reading;
  }, [reading.items.length, reading.done]);
}

/** Beside a call, a session opens at its end, and stays there until the reader scrolls back or unfolds something. */
function useTailing(wanted: boolean): void {
  useEffect(() => {
    if (!wanted) return;
    const { documentElement: page } = document;
    let [following, top] = [true, scrollY];
    const sizes = new ResizeObserver(() => following && scrollTo(0, page.scrollHeight));
    const control = new AbortController();
    const scrolled = (): void => {
      following = scrollY + innerHeight >= page.scrollHeight - 40 || (following && scrollY >= top);
      top = scrollY;
    };
    const clicked = ({ target }: Event): void => {
      if ((target as Element).closest("main [aria-expanded], main [aria-pressed]")) following = false;
    };
    sizes.observe(document.body);
    addEventListener("scroll", scrolled, { signal: control.signal });
    addEventListener("click", clicked, { signal: control.signal });
    return () => {
      sizes.disconnect();
      control.abort();
    };
  }, [wanted]);
}

const isTurn = (group: Group): boolean => group.kind === "prompt" && !group.agent;

const remarkable = (group: Group): boolean =>
  failed(group) || !!group.refused || !!group.unleashed || ["gap", "mismatch", "erased", "broken"].includes(group.kind);

/** Leaves out hidden sub-agents' work, but for the first event of each stretch. */
function visible(groups: Group<Item>[], hidden: Set<string>): Group<Item>[] {
  if (hidden.size === 0) return groups;
  let depth = Infinity;
  let id = "";
  return groups.filter(({ agent }) => {
    if (agent && (agent.id === id || agent.depth > depth)) return false;
    [id, depth] = agent && hidden.has(agent.id) ? [agent.id, agent.depth] : ["", Infinity];
    return true;
  });
}

/** The event that has the focus, or else the first on the screen. */
function eventInView(): { id: number; focused: boolean } {
  const inView = (element: Element): boolean =>
    element.getBoundingClientRect().bottom > 120 && element.getBoundingClientRect().top < innerHeight;
  const active = document.activeElement?.closest(".event");
  const element = active && inView(active) ? active : [...document.querySelectorAll(".event")].find(inView);
  return { id: Number(element?.id.slice("event-".length)), focused: element === active };
}

const MAX_TURNS = 300;

function Outline({ groups, onJump }: { groups: Group<Item>[]; onJump(group: Group<Item>): void }): VNode {
  const [limit, setLimit] = useState(MAX_TURNS);
  const turns = groups.filter(isTurn);
  return (
    <nav class="outline" aria-label="Prompts">
      <a href="#/">← All sessions</a>
      <ol>
        {turns.slice(0, limit).map((group) => (
          <li key={group.id}>
            <button type="button" onClick={() => onJump(group)}>
              <time>{clock(group.at / 1000)}</time>
              <span>{plain(group.members[0]?.header?.asks ?? "") || "(no text)"}</span>
            </button>
          </li>
        ))}
      </ol>
      {turns.length > limit && (
        <button type="button" class="more" onClick={() => setLimit(turns.length)}>
          Show {count(turns.length - limit, "more prompt")}
        </button>
      )}
    </nav>
  );
}

export function Session({ name, route, talkedTo }: { name: Name; route: Route; talkedTo?: Name }): VNode {
  const [tampering, setTampering] = useState<Tampering>();
  const [hidden, setHidden] = useState(new Set<string>());
  const [unfoldAll, setUnfoldAll] = useState(false);
  const [only, setOnly] = useState(false);
  const [jump, setJump] = useState<Jump>();
  const reading = useReading(name, tampering);
  const { summary, items } = reading;
  const unfolded = useMemo(() => new Map<number, boolean>(), [unfoldAll, reading]);
  const groups = useMemo(
    () =>
      only ? reading.groups.filter((group) => isTurn(group) || remarkable(group)) : visible(reading.groups, hidden),
    [reading.groups, hidden, only],
  );
  const title =
    plain(summary.title.split("\n")[0] ?? "") || (items.length > 0 ? `Session ${name.session.slice(0, 8)}` : "");
  useTitle(title || "Session");
  useFollowing(reading);
  useTailing(!!talkedTo && sameName(talkedTo, name) && route.sequence === undefined && reading.done);

  const { sequence } = route;
  const inspecting = route.query.has("capsule");
  const item = sequence === undefined ? undefined : items.findLast((other) => other.sequence === sequence);
  const current = useMemo(
    () => item && reading.groups.findLast((group) => group.members.includes(item)),
    [item, reading.groups],
  );
  useEffect(() => {
    if (!current) return;
    if (!groups.includes(current) || hidden.has(current.agent?.id ?? "")) {
      setOnly(false);
      setHidden(new Set());
    }
    const near = document.getElementById(`event-${current.id}`)?.getBoundingClientRect().top ?? -1;
    setJump({
      id: current.id,
      focus: !inspecting,
      block: near > 100 && near < innerHeight - 100 ? "nearest" : "center",
    });
  }, [current?.id, reading, inspecting]);

  const jumpTo = (group: Group<Item> | undefined, block: ScrollLogicalPosition): void =>
    group && setJump({ id: group.id, focus: true, block });
  const close = (): void => go(sessionLink(name, sequence), true);
  useKeys((key) => {
    const { id, focused } = eventInView();
    const at = groups.findIndex((group) => group.id === id);
    const element = document.getElementById(`event-${id}`);
    const actions: Record<string, () => void> = {
      j: () => jumpTo(groups[focused ? at + 1 : at], "nearest"),
      k: () => jumpTo(groups[focused ? at - 1 : at], "nearest"),
      n: () => jumpTo(groups.slice(at + 1).find(isTurn), "start"),
      p: () => jumpTo(groups.slice(0, Math.max(at, 0)).findLast(isTurn), "start"),
      f: () => jumpTo(groups.slice(at + 1).find(remarkable), "center"),
      o: () => [...(element?.querySelectorAll<HTMLElement>("button.line, button.aside") ?? [])].at(-1)?.click(),
      c: () => element?.querySelector("a")?.click(),
      Escape: () => inspecting && close(),
    };
    actions[key]?.();
    return key in actions;
  });

  if (reading.error && items.length === 0) {
    return (
      <Notice title="This session cannot be read">
        <p>{plain(sentence(reading.error.message))}</p>
        <a href="#/">All sessions</a>
      </Notice>
    );
  }

  const stage: Stage = {
    name,
    dir: summary.dir,
    startedAt: summary.startedAt,
    unfolded,
    unfoldAll,
    hidden,
    actions: () => reading.groups.flatMap((group) => group.members.filter(isAction)),
    toggleAgent: (id) =>
      setHidden(new Set(hidden.has(id) ? [...hidden].filter((other) => other !== id) : [...hidden, id])),
  };
  const tamper = (next?: Tampering): void => {
    setTampering(next);
    if (next) go(sessionLink(name, next.sequence), true);
  };
  return (
    <div class={`session ${inspecting && item ? "inspecting" : ""}`}>
      <Outline groups={groups} onJump={(group) => jumpTo(group, "start")} />
      <div class="column">
        <header class="heading">
          <h1>{title || "Reading the session"}</h1>
          <p class="facts">
            <Agent name={name.agent} />
            {summary.dir && <span class="path">{plain(summary.dir)}</span>}
            <span>{moment(summary.startedAt)}</span>
            {summary.endedAt - summary.startedAt >= 1000 && (
              <span>{duration(summary.endedAt - summary.startedAt)}</span>
            )}
          </p>
          <div class="tools">
            <p class="facts">
              <span>{count(summary.calls, "call")}</span>
              {summary.failures > 0 && <span class="bad">{brief(summary.failures)} failed</span>}
              {summary.stops > 0 && <span class="warn">{count(summary.stops, "stop")}</span>}
              {summary.tokens > 0 && <span>{brief(summary.tokens)} tokens</span>}
            </p>
            <button type="button" class="quiet" aria-pressed={only} onClick={() => setOnly(!only)}>
              Only trouble
            </button>
            <button type="button" class="quiet" aria-pressed={unfoldAll} onClick={() => setUnfoldAll(!unfoldAll)}>
              Unfold calls
            </button>
            <a class="quiet" href={link("search", new URLSearchParams({ session: `${name.agent}/${name.session}` }))}>
              Search here
            </a>
          </div>
        </header>
        <SessionSeal reading={reading} sequence={item?.sequence} tampering={tampering} onTamper={tamper} />
        {reading.done && sequence !== undefined && !item && (
          <p class="absence">This session has no capsule {sequence}.</p>
        )}
        <Conversation groups={groups} stage={stage} current={current?.id} jump={jump} />
      </div>
      {inspecting && item && <Inspector reading={reading} item={item} onClose={close} />}
    </div>
  );
}
