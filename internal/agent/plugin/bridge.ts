import { spawn } from "node:child_process";

interface Installed {
  program: string;
  home: string;
  agent: string;
  gate: boolean;
  /** Refuse a call when purser cannot be asked. */
  strict: boolean;
}

declare const installed: Installed;

export interface Place {
  session_id: string;
  cwd: string;
  transcript_path?: string | undefined;
  agent_id?: string | undefined;
}

interface Call {
  tool_name: string;
  tool_use_id: string;
  tool_input: unknown;
  can_ask?: boolean;
}

interface Objection {
  verdict: "deny" | "ask";
  message: string;
}

const PATIENCE_MS = 30_000;
const starts = new Map<string, Promise<void>>();

/** Runs `purser hook` with no shell between, and returns what it printed. */
function hook(payload: object, gate: boolean): Promise<string> {
  return new Promise((resolve, reject) => {
    const input = JSON.stringify(payload);
    const args = ["--home", installed.home, "hook", installed.agent, ...(gate ? ["--gate"] : [])];
    const child = spawn(installed.program, args, { stdio: ["pipe", "pipe", "ignore"], windowsHide: true });
    const timer = setTimeout(() => {
      child.kill("SIGKILL");
      reject(new Error(`no answer in ${PATIENCE_MS / 1000} s`));
    }, PATIENCE_MS);
    const output: Buffer[] = [];
    child.on("error", (error: Error) => {
      clearTimeout(timer);
      reject(error);
    });
    child.on("close", (code: number | null, signal: string | null) => {
      clearTimeout(timer);
      // An answer holds even if the process fails after giving it.
      if (code === 0 || output.length > 0) resolve(Buffer.concat(output).toString());
      else reject(new Error(`it ended with ${signal ?? `status ${code}`}`));
    });
    child.stdout.on("data", (chunk: Buffer) => output.push(chunk));
    // purser may answer before it has read everything. Unhandled, this error would end the agent.
    child.stdin.on("error", () => {});
    child.stdin.end(input);
  });
}

/** Has purser seal what is new. It never fails: a later hook makes up for this one. */
export async function record(event: "start" | "stop" | "end", place: Place): Promise<void> {
  if (event === "end") starts.delete(place.session_id);
  await hook({ hook_event_name: event, ...place }, installed.gate && event === "start").catch(() => {});
}

/** Tells purser of a session, once. */
export function start(place: Place): Promise<void> {
  const started = starts.get(place.session_id) ?? record("start", place);
  starts.set(place.session_id, started);
  return started;
}

/** Returns the gate's objection to a call, if it has one. */
export async function judge(place: Place, call: Call): Promise<Objection | undefined> {
  if (!installed.gate) return undefined;
  await start(place);
  try {
    const answer = await hook({ hook_event_name: "call", ...place, ...call }, true);
    if (answer.trim() === "") return undefined;
    const { verdict, message }: Objection = JSON.parse(answer);
    if (typeof message !== "string") throw new Error("its answer has no message");
    return { verdict: verdict === "ask" ? "ask" : "deny", message };
  } catch (error) {
    if (!installed.strict) return undefined;
    const cause = error instanceof Error ? error.message : String(error);
    return {
      verdict: "deny",
      message: `purser refused this call, and it did not run: the gate cannot be asked (${cause}). Tell the user to run \`purser doctor\`.`,
    };
  }
}
