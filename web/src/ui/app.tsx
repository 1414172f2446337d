// Chooses the source: the page's own, or a bundle that the reader opened over it.
import type { VNode } from "preact";
import { useEffect, useErrorBoundary, useLayoutEffect, useState } from "preact/hooks";
import { dropped, openFiles } from "../source/open";
import { Server } from "../source/server";
import type { Source } from "../source/source";
import { keepToken, takeToken } from "../source/token";
import { recall, remember } from "../storage";
import { useKeys } from "./context";
import { KeysDialog, OpenDialog } from "./dialogs";
import { plain, sentence } from "./format";
import { Icon, Notice } from "./parts";
import { currentRoute, go, sessionLink } from "./route";
import { TalkButton, TalkPanel, useLine } from "./talk";
import { Frame, Workspace } from "./workspace";

function ThemeButton(): VNode {
  const [theme, setTheme] = useState(() => recall("localStorage", "theme"));
  useLayoutEffect(() => document.documentElement.setAttribute("data-theme", theme), [theme]);
  const toggle = (): void => {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    const next = (theme || system) === "dark" ? "light" : "dark";
    remember("localStorage", "theme", next === system ? "" : next);
    setTheme(next === system ? "" : next);
  };
  return (
    <button
      type="button"
      class="quiet"
      aria-label="Switch between light and dark"
      title="Light or dark"
      onClick={toggle}
    >
      <Icon name="theme" />
    </button>
  );
}

export function App({ first }: { first: Source | Error }): VNode {
  const [route, setRoute] = useState(currentRoute);
  // Each source gets a workspace of its own, which `serial` tells apart.
  const [{ home, opened, serial }, setSources] = useState<{ home: Source | Error; opened?: Source; serial: number }>({
    home: first,
    serial: 0,
  });
  const [dialog, setDialog] = useState<{ name: "open" | "keys"; error?: string }>();
  const [crash, recover] = useErrorBoundary();
  const line = useLine(home instanceof Server ? home : undefined);
  const [talkShown, showTalk] = useState(true);
  const change = (sources: { home?: Source; opened?: Source }): void =>
    setSources((old) => ({ home: old.home, ...sources, serial: old.serial + 1 }));

  const open = async (files: [string, File][] | Promise<[string, File][]>): Promise<void> => {
    try {
      const source = await openFiles(await files);
      history.pushState(null, "", source.only ? sessionLink(source.only) : "#/");
      setRoute(currentRoute());
      change({ opened: source });
      setDialog(undefined);
    } catch (error) {
      setDialog({ name: "open", error: (error as Error).message });
    }
  };
  const shut = (): void => {
    history.pushState(null, "", "#/");
    setRoute(currentRoute());
    change({});
  };

  useLayoutEffect(() => {
    addEventListener("hashchange", () => {
      const token = !(first instanceof Error) && first.live && takeToken();
      if (token) change({ home: new Server(token) });
      setRoute(currentRoute());
      recover();
    });
    addEventListener("dragover", (event) => event.dataTransfer?.types.includes("Files") && event.preventDefault());
    addEventListener("drop", (event) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      void open(dropped(event.dataTransfer));
    });
  }, []);
  useEffect(() => {
    if (route.sequence === undefined) scrollTo(0, 0);
  }, [route.view, route.name?.session]);
  useKeys((key) => {
    if (key === "?") setDialog({ name: "keys" });
    if (key === "s") go("#/");
    return key === "?" || key === "s";
  });

  const buttons = (
    <nav class="buttons" aria-label="Page">
      {line?.talk && <TalkButton line={line} shown={talkShown} onClick={() => showTalk(!talkShown)} />}
      {opened && (
        <button type="button" class="file" title="Close this file" onClick={shut}>
          <span>{plain(opened.file ?? "")}</span> <Icon name="cross" />
        </button>
      )}
      <button type="button" class="quiet" aria-label="Check a bundle" onClick={() => setDialog({ name: "open" })}>
        <Icon name="open" /> <span class="wide">Check a bundle</span>
      </button>
      <button
        type="button"
        class="quiet wide"
        aria-label="Keys"
        title="Keys (?)"
        onClick={() => setDialog({ name: "keys" })}
      >
        <Icon name="keys" />
      </button>
      <ThemeButton />
    </nav>
  );
  const signIn = (token: string): void => {
    keepToken(token);
    change({ home: new Server(token) });
  };
  const source: Source | Error = crash ? new Error(`${crash}`) : (opened ?? home);
  return (
    <>
      {source instanceof Error ? (
        <Frame bar={buttons}>
          <Notice title={crash ? "The page cannot show this" : "This file cannot be read"}>
            <p>{plain(sentence(source.message))}</p>
          </Notice>
        </Frame>
      ) : (
        <Workspace
          key={serial}
          source={source}
          route={route}
          buttons={buttons}
          talkedTo={opened ? undefined : line?.session}
          onToken={signIn}
        />
      )}
      {line?.talk && <TalkPanel line={line} talk={line.talk} shown={talkShown} onShow={showTalk} />}
      {dialog?.name === "open" && (
        <OpenDialog error={dialog.error ?? ""} onFiles={open} onClose={() => setDialog(undefined)} />
      )}
      {dialog?.name === "keys" && <KeysDialog onClose={() => setDialog(undefined)} />}
    </>
  );
}
