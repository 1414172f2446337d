import { render } from "preact";
import { openEmbedded } from "./source/open";
import { Server } from "./source/server";
import type { Source } from "./source/source";
import { findToken } from "./source/token";
import { App } from "./ui/app";
import { lastPart } from "./ui/format";
import { sessionLink } from "./ui/route";
import "./style/base.css";
import "./style/lists.css";
import "./style/session.css";
import "./style/talk.css";
import "./style/text.css";

declare const trustedTypes: { createPolicy(name: string, rules: object): void } | undefined;

// The content security policy lets no string become markup or script. The exceptions
// are the workers and the audio worklet, which are made from text inside this page.
if (typeof trustedTypes !== "undefined") {
  trustedTypes.createPolicy("default", { createScriptURL: (url: string) => (url.startsWith("blob:") ? url : null) });
}

async function firstSource(): Promise<Source> {
  const embedded = document.getElementById("bundle");
  if (!embedded) return new Server(await findToken());
  const source = openEmbedded(lastPart(location.pathname), embedded.textContent);
  embedded.remove();
  if (source.only && !location.hash) history.replaceState(null, "", sessionLink(source.only));
  return source;
}

const first = await firstSource().catch((error: Error) => error);
render(<App first={first} />, document.getElementById("app") as Element);
