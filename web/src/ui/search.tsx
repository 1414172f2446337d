import { type ComponentChildren, h, type VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Hit } from "../source/source";
import { useKeys, useLoaded, useShared, useTitle } from "./context";
import { Choice, Filters } from "./filters";
import { count, moment, plain, sentence, uncoloured } from "./format";
import { useListKeys } from "./overview";
import { Agent, Icon } from "./parts";
import { filterOf, go, link, type Route, sessionLink } from "./route";

const PAGE = 50;
const MOST = 200;
const PAUSE_MS = 200;

const KINDS = {
  prompt: "Prompts",
  reply: "Replies",
  thinking: "Thinking",
  call: "Calls",
  output: "Output",
  gate: "The gate",
  note: "Notes",
};

export function SearchBox({ route }: { route: Route }): VNode {
  const input = useRef<HTMLInputElement>(null);
  const timer = useRef(0);
  const searching = route.view === "search";
  const q = (searching && route.query.get("q")) || "";
  const search = (): void => {
    clearTimeout(timer.current);
    const kept = route.name ? new URLSearchParams() : route.query;
    go(link("search", kept, { q: input.current?.value ?? "" }), searching);
  };
  useEffect(() => {
    const element = input.current as HTMLInputElement;
    if (document.activeElement !== element) clearTimeout(timer.current);
    if (document.activeElement !== element || !searching) element.value = q;
    if (searching && !q) element.focus();
  }, [route]);
  useKeys((key) => {
    if (key === "/") input.current?.select();
    return key === "/";
  });
  return (
    <search>
      <Icon name="search" />
      <input
        ref={input}
        type="search"
        aria-label="Search"
        placeholder="Search prompts, commands, output"
        spellcheck={false}
        onInput={() => {
          clearTimeout(timer.current);
          timer.current = window.setTimeout(search, PAUSE_MS);
        }}
        onKeyDown={(event) => {
          if (event.isComposing) return;
          if (event.key === "Enter") search();
          if (event.key === "Escape") input.current?.blur();
          if (event.key === "ArrowDown") document.querySelector<HTMLElement>("a.row")?.focus();
        }}
      />
      <kbd>/</kbd>
    </search>
  );
}

function Found({ hit }: { hit: Hit }): VNode {
  const marked = (pieces: string[]): ComponentChildren[] =>
    pieces.map((piece, i) => (i % 2 && piece ? h("mark", null, plain(piece)) : plain(uncoloured(piece))));
  return (
    <a class="row hit" href={sessionLink(hit, hit.sequence)}>
      <span class="facts">
        <b>{plain(hit.label)}</b>
        <Agent name={hit.agent} />
        <span class="title">{plain(hit.title || hit.session)}</span>
        <time>{moment(hit.at)}</time>
      </span>
      {hit.excerpts.map((pieces) => h("span", { class: "excerpt" }, ...marked(pieces)))}
    </a>
  );
}

export function Search({ route }: { route: Route }): VNode {
  const { source } = useShared();
  const [text, kind, session] = ["q", "kind", "session"].map((name) => route.query.get(name) ?? "") as [
    string,
    string,
    string,
  ];
  const [more, setMore] = useState({ route, limit: PAGE });
  const limit = more.route === route ? more.limit : PAGE;
  const { value, error, busy } = useLoaded(
    async (signal) =>
      text.trim() ? source.search({ ...filterOf(route.query), text, kind, session, limit }, signal) : undefined,
    [source, route, limit],
  );
  useTitle(text || "Search");
  useListKeys();
  const heading =
    !value || error
      ? busy && text
        ? "Searching"
        : "Search"
      : value.more
        ? `The latest ${count(value.hits.length, "hit")}`
        : count(value.hits.length, "hit");
  return (
    <div class="sheet" aria-busy={busy}>
      <header class="top">
        <h1 aria-live="polite">{heading}</h1>
        <div class="filters">
          {session && (
            <Choice
              route={route}
              name="session"
              label="Session"
              any="All sessions"
              options={[[session, "This session"]]}
            />
          )}
          <Choice route={route} name="kind" label="Kind of text" any="All text" options={Object.entries(KINDS)} />
          <Filters route={route} />
        </div>
      </header>
      {error ? (
        <p class="nothing bad">{plain(sentence(error.message))}</p>
      ) : (
        value?.hits.map((hit) => <Found key={sessionLink(hit, hit.sequence)} hit={hit} />)
      )}
      {!error && !busy && !value?.hits.length && (
        <p class="nothing">Every word must occur, in any case. Put a phrase in "double quotes".</p>
      )}
      {value?.more && limit === MOST && <p class="nothing">There are more. Add a word or a filter to reach them.</p>}
      {value?.more && limit < MOST && (
        <p class="nothing">
          <button type="button" onClick={() => setMore({ route, limit: Math.min(limit * 3, MOST) })}>
            Show more
          </button>
        </p>
      )}
    </div>
  );
}
