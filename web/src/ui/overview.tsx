// The sessions of all agents, the last active first.
import { Fragment, type VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { Summary } from "../model/summary";
import { type Listing, selects } from "../source/source";
import { nameKey } from "../verify/types";
import { Chart } from "./chart";
import { useKeys, useLoaded, useShared, useTitle } from "./context";
import { Filters } from "./filters";
import { brief, clock, count, dayName, lastPart, midnight, plain, whole } from "./format";
import { Agent, Notice } from "./parts";
import { filterOf, type Route, sessionLink } from "./route";
import { FileSeal } from "./seal";

const PAGE = 200;

/** Moves the focus among a list's links with j and k. */
export function useListKeys(): void {
  useKeys((key) => {
    if (key !== "j" && key !== "k") return false;
    const rows = [...document.querySelectorAll<HTMLElement>("a.row")];
    rows[Math.max(rows.indexOf(document.activeElement as HTMLElement) + (key === "j" ? 1 : -1), 0)]?.focus();
    return true;
  });
}

function Row({ session }: { session: Summary }): VNode {
  const { holds } = useShared();
  const waiting = holds.some((hold) => nameKey(hold) === nameKey(session));
  return (
    <a class="row" href={sessionLink(session)}>
      <time>{clock(session.endedAt)}</time>
      <span class="what">
        <b>{plain(session.title) || <span class="muted">Session {plain(session.session.slice(0, 8))}</span>}</b>
        <span class="facts">
          <Agent name={session.agent} />
          {session.dir && <span title={session.dir}>{plain(lastPart(session.dir))}</span>}
        </span>
      </span>
      <span class="marks">
        {session.fault && <span class="mark bad">broken</span>}
        {waiting && <span class="mark warn">waiting</span>}
        {session.stops > 0 && <span class="mark warn">{count(session.stops, "stop")}</span>}
        {session.failures > 0 && <span class="mark bad">{whole(session.failures)} failed</span>}
      </span>
      <span class="figure">{session.calls > 0 && count(session.calls, "call")}</span>
      <span class="figure tokens">{session.tokens > 0 && `${brief(session.tokens)} tokens`}</span>
    </a>
  );
}

export function Overview({ route, listing }: { route: Route; listing: Listing }): VNode {
  const { source, version } = useShared();
  const [limit, setLimit] = useState(PAGE);
  const filter = useMemo(() => filterOf(route.query), [route]);
  const activity = useLoaded(() => source.activity(filter), [source, filter], version);
  const sessions = useMemo(
    () => listing.sessions.filter((session) => selects(filter, session)).sort((a, b) => b.endedAt - a.endedAt),
    [listing, filter],
  );
  useTitle("Sessions");
  useListKeys();
  if (listing.sessions.length === 0 && !listing.verdict) {
    return (
      <Notice title="The ledger is empty">
        <p>Sessions appear here as soon as they are sealed.</p>
        <dl class="commands">
          <dt>purser record</dt>
          <dd>seals every session on this machine</dd>
          <dt>purser install</dt>
          <dd>seals new turns as they happen</dd>
        </dl>
        <p>To check someone else's record, drop their bundle on this page.</p>
      </Notice>
    );
  }
  return (
    <div class="sheet">
      <header class="top">
        <h1>{count(sessions.length, "session")}</h1>
        <div class="filters">
          <Filters route={route} />
        </div>
      </header>
      {listing.verdict && <FileSeal verdict={listing.verdict} sessions={listing.sessions.length} />}
      <Chart slots={activity.value} filter={filter} route={route} />
      {sessions.slice(0, limit).map((session, i) => (
        <Fragment key={nameKey(session)}>
          {midnight(session.endedAt) !== midnight(sessions[i - 1]?.endedAt ?? Number.NaN) && (
            <h2 class="day">{dayName(session.endedAt)}</h2>
          )}
          <Row session={session} />
        </Fragment>
      ))}
      {sessions.length === 0 && route.query.size > 0 && (
        <p class="nothing">
          No session fits these filters. <a href="#/">Show all</a>
        </p>
      )}
      {sessions.length > limit && (
        <p class="nothing">
          <button type="button" onClick={() => setLimit(limit + 5 * PAGE)}>
            Show older sessions
          </button>
        </p>
      )}
    </div>
  );
}
