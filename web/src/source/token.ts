// The token comes in the link's fragment, which a browser sends to nobody. It stays for
// as long as the tab does, and the page's other tabs can ask for it.
import { recall, remember } from "../storage";

const TOKEN = "token";

let current = "";

export function keepToken(token: string): void {
  current = token;
  remember("sessionStorage", TOKEN, token);
}

/** Moves a token out of the address, where history and screenshots would keep it. */
export function takeToken(): string {
  const given = /^#token=([^&]+)/.exec(location.hash)?.[1] ?? "";
  if (given) {
    keepToken(given);
    history.replaceState(null, "", "#/");
  }
  return given;
}

export async function findToken(): Promise<string> {
  current = takeToken() || recall("sessionStorage", TOKEN);
  const tabs = new BroadcastChannel(TOKEN);
  await new Promise<void>((found) => {
    tabs.onmessage = ({ data }) => {
      if (data === "" && current) tabs.postMessage(current);
      if (data === "" || current) return;
      keepToken(data);
      found();
    };
    if (current) return found();
    tabs.postMessage("");
    setTimeout(found, 250);
  });
  return current;
}
