import { request } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";

declare const companion: { url: string; token: string };

// The part of Pi's extension interface that is used here.
interface Context {
  model?: unknown;
  isIdle(): boolean;
  sessionManager: { getSessionId(): string; getSessionFile(): string | undefined };
}

interface Event {
  message?: { role: string };
}

interface Pi {
  on(event: string, handler: (event: Event, context: Context) => unknown): void;
  sendUserMessage(text: string, options: { deliverAs: "steer" }): void;
}

// Nothing of a provider's traffic is among them: its headers hold credentials.
const EVENTS = `session_start input agent_start tool_execution_start tool_execution_end ui_prompt_start ui_prompt_end
  agent_settled user_bash model_select session_tree session_compact session_compact_failed session_shutdown`.split(
  /\s+/,
);
const EVENT_MS = 2000;
const COMPACTION_MS = 20_000; // purser waits a little longer for our word

/** Returns the answer's body. It is not fetch, which Pi sends through the user's proxy. */
function post(route: string, body: string, signal: AbortSignal): Promise<string> {
  return new Promise((resolve, reject) => {
    const headers = { authorization: `Bearer ${companion.token}`, "content-type": "application/json" };
    const call = request(`${companion.url}/${route}`, { method: "POST", headers, signal, agent: false }, (response) => {
      const chunks: Buffer[] = [];
      response.on("data", (chunk: Buffer) => chunks.push(chunk));
      response.on("error", reject);
      response.on("end", () => {
        if ((response.statusCode ?? 500) >= 400) reject(new Error(`status ${response.statusCode}`));
        else resolve(Buffer.concat(chunks).toString());
      });
    });
    call.on("error", reject);
    call.end(body);
  });
}

export default function purserTalk(pi: Pi): void {
  let reported: Promise<unknown> = Promise.resolve();
  let session: AbortController | undefined;
  let running = false;

  /** Reports events in order, and never fails. */
  async function report(event: Event, { sessionManager }: Context): Promise<void> {
    const whole = {
      ...event,
      session_id: sessionManager.getSessionId(),
      session_file: sessionManager.getSessionFile(),
    };
    reported = reported.then(() => post("event", JSON.stringify(whole), AbortSignal.timeout(EVENT_MS))).catch(() => {});
    await reported;
  }

  /** Hands a request to Pi, or says why not. Pi would drop it in these cases, and tell only its screen. */
  async function deliver(text: string, context: Context, ended: AbortSignal): Promise<string | undefined> {
    for (const start = Date.now(); !ended.aborted && !running && !context.isIdle(); await sleep(100)) {
      if (Date.now() - start > COMPACTION_MS) return "Pi is compacting the conversation";
    }
    if (ended.aborted) return "Pi's session has ended";
    if (context.model === undefined) return "Pi has no model";
    pi.sendUserMessage(text, { deliverAs: "steer" });
    return undefined;
  }

  /** purser hands out each request once, so asking again after a fault cannot double one. */
  async function serve(context: Context, ended: AbortSignal): Promise<void> {
    while (!ended.aborted) {
      try {
        const taken = await post("take", "{}", ended);
        if (taken === "") continue;
        const { id, text }: { id: string; text: string } = JSON.parse(taken);
        const error = await deliver(text, context, ended).catch(String);
        await post("taken", JSON.stringify({ id, error }), AbortSignal.timeout(EVENT_MS));
      } catch {
        await sleep(500, undefined, { ref: false });
      }
    }
  }

  pi.on("session_shutdown", () => session?.abort());
  pi.on("agent_start", () => {
    running = true;
  });
  pi.on("agent_settled", () => {
    running = false;
  });
  for (const name of EVENTS) pi.on(name, report);
  pi.on("message_end", (event, context) => (event.message?.role === "user" ? report(event, context) : undefined));
  pi.on("session_start", (_, context) => {
    session?.abort();
    session = new AbortController();
    void serve(context, session.signal);
  });
}
