// All that belongs to one source: its list, its live updates, and the view that the address names.
import type { ComponentChildren, VNode } from "preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { Refusal } from "../source/server";
import type { Listing, Source } from "../source/source";
import { recall, remember } from "../storage";
import { type Name, nameKey, sameName } from "../verify/types";
import { type Shared, SharedContext, useLoaded } from "./context";
import { plain, sentence } from "./format";
import { Holds } from "./holds";
import { Overview } from "./overview";
import { Icon, Notice } from "./parts";
import { go, type Route, sessionLink } from "./route";
import { Search, SearchBox } from "./search";
import { Session } from "./session";

/** A burst of capsules reloads the lists this seldom. */
const SETTLE_MS = 300;

function useLive(source: Source): Pick<Shared, "version" | "listeners"> & { lost?: Error; connected: boolean } {
  const listeners = useMemo<Shared["listeners"]>(() => new Set(), []);
  const [version, setVersion] = useState(0);
  const [state, setState] = useState<{ lost?: Error; connected: boolean }>({ connected: false });
  useEffect(() => {
    let timer = 0;
    let stop: (() => void) | undefined;
    // A browser opens only six connections to a server, so a tab out of sight gives its stream up.
    const watch = (): void => {
      stop?.();
      if (document.hidden) return;
      stop = source.live?.watch(
        (names) => {
          for (const listen of listeners) listen(names);
          if (timer) return;
          timer = window.setTimeout(() => {
            timer = 0;
            setVersion((old) => old + 1);
          }, SETTLE_MS);
        },
        (lost) => setState({ lost, connected: !lost }),
      );
    };
    watch();
    document.addEventListener("visibilitychange", watch);
    return () => {
      document.removeEventListener("visibilitychange", watch);
      stop?.();
    };
  }, []);
  return { version, listeners, ...state };
}

export function Frame({ bar, children }: { bar: ComponentChildren; children: ComponentChildren }): VNode {
  return (
    <>
      <header class="bar-top">
        <a class="brand" href="#/" aria-label="purser: all sessions">
          <svg viewBox="0 0 24 24" aria-hidden="true">
            <rect width="24" height="24" rx="6" />
            <path d="M8 5v14M11.5 8h6M11.5 12h6M11.5 16h3.5" />
          </svg>
          <span>purser</span>
        </a>
        {bar}
      </header>
      <main>{children}</main>
    </>
  );
}

function SignIn({ onToken }: { onToken(token: string): void }): VNode {
  const submit = (event: Event): void => {
    event.preventDefault();
    const typed = `${new FormData(event.currentTarget as HTMLFormElement).get("token")}`;
    onToken(typed.trim().replace(/^.*#token=/, ""));
  };
  return (
    <Notice title="This page needs a token">
      <p>
        Open the link that <code>purser serve</code> printed; its token ends when that server does. Or paste one from{" "}
        <code>purser token create</code>.
      </p>
      <form class="buttons" onSubmit={submit}>
        <input name="token" type="password" aria-label="Token" placeholder="Token" autocomplete="off" required />
        <button type="submit" class="primary">
          Open the ledger
        </button>
      </form>
    </Notice>
  );
}

interface Props {
  source: Source;
  route: Route;
  /** The bar's buttons that need no source. */
  buttons: ComponentChildren;
  /** The session of the agent that is being talked to. */
  talkedTo?: Name;
  onToken(token: string): void;
}

/** Opens the agent's session once the ledger has it, unless the reader has gone elsewhere. */
function useOpening(name: Name | undefined, listing: Listing | undefined, route: Route): void {
  const opened = useRef<Name | undefined>(undefined);
  const listed = name && listing?.sessions.some((other) => sameName(other, name)) ? name : undefined;
  useEffect(() => {
    if (!listed) return;
    const last = opened.current;
    opened.current = listed;
    if (last ? route.name && sameName(route.name, last) : !route.view && route.query.size === 0)
      go(sessionLink(listed));
  }, [listed && nameKey(listed)]);
}

export function Workspace({ source, route, buttons, talkedTo, onToken }: Props): VNode {
  // Others' files come from other keys than the reader's own server does.
  const pinName = source.live ? "pin" : "pin.file";
  const [pin, setPin] = useState(() => recall("localStorage", pinName));
  const [progress, setProgress] = useState(0);
  const { version, listeners, lost, connected } = useLive(source);
  const listing = useLoaded(() => source.sessions(pin, setProgress), [pin], version);
  const holds = useLoaded(async () => (await source.live?.holds()) ?? [], [], version).value ?? [];
  const mayAnswer = useLoaded(async () => source.live?.mayAnswer(), [connected]).value ?? false;
  useOpening(talkedTo, listing.value, route);
  const shared: Shared = {
    source,
    listing: listing.value,
    pin,
    setPin: (key) => {
      remember("localStorage", pinName, key);
      setPin(key);
    },
    holds,
    mayAnswer,
    version,
    listeners,
  };

  if ([lost, listing.error].some((error) => error instanceof Refusal && error.status === 401)) {
    return (
      <Frame bar={buttons}>
        <SignIn onToken={onToken} />
      </Frame>
    );
  }

  const view = (): VNode => {
    if (route.name) return <Session key={nameKey(route.name)} name={route.name} route={route} talkedTo={talkedTo} />;
    if (route.view === "held") return <Holds />;
    if (route.view === "search") return <Search route={route} />;
    if (listing.value) return <Overview route={route} listing={listing.value} />;
    if (listing.error) {
      return (
        <Notice title="The sessions cannot be read">
          <p>{plain(sentence(listing.error.message))}</p>
        </Notice>
      );
    }
    return (
      <Notice title={source.live ? "Reading the ledger" : "Verifying the file"}>
        {!source.live && <progress aria-label="Verifying" value={progress} />}
      </Notice>
    );
  };
  const bar = (
    <>
      <SearchBox route={route} />
      {holds.length > 0 && (
        <a class="waiting-calls" href="#/held">
          <Icon name="wait" /> {holds.length} held
        </a>
      )}
      {connected && <span class="live">Live</span>}
      {buttons}
    </>
  );
  return (
    <SharedContext.Provider value={shared}>
      <Frame bar={bar}>
        {lost && (
          <p class="lost" role="alert">
            <b>{plain(sentence(lost.message))}</b> What you see may be out of date. The page goes on by itself when the
            server is back.
          </p>
        )}
        {view()}
      </Frame>
    </SharedContext.Provider>
  );
}
