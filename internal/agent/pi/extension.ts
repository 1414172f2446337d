import { judge, type Place, record, start } from "../plugin/bridge.ts";

// The part of Pi's extension interface that is used here.
interface Context {
  cwd: string;
  mode?: string;
  sessionManager: { getSessionId(): string; getSessionFile(): string | undefined };
  ui: { confirm(title: string, message: string): Promise<boolean> };
}

interface ToolCall {
  toolName: string;
  toolCallId: string;
  input: unknown;
}

interface Block {
  block: true;
  reason: string;
}

interface Pi {
  appendEntry(customType: string, data: unknown): void;
  on(event: "tool_call", handler: (call: ToolCall, context: Context) => Promise<Block | undefined>): void;
  on(event: string, handler: (event: unknown, context: Context) => Promise<void>): void;
}

function placeOf({ cwd, sessionManager }: Context): Place {
  return { session_id: sessionManager.getSessionId(), cwd, transcript_path: sessionManager.getSessionFile() };
}

async function gate(pi: Pi, call: ToolCall, context: Context): Promise<Block | undefined> {
  const objection = await judge(placeOf(context), {
    tool_name: call.toolName,
    tool_use_id: call.toolCallId,
    tool_input: call.input ?? {},
    // Over RPC a program would answer in the user's name.
    can_ask: context.mode === "tui",
  });
  if (objection === undefined) return undefined;
  if (objection.verdict === "deny") return { block: true, reason: objection.message };
  // As JSON, the arguments cannot send control codes to the terminal.
  const shown = JSON.stringify(call.input).replace(/[\u007f-\u009f\u202a-\u202e\u2066-\u2069]/g, "\ufffd");
  if (await context.ui.confirm(objection.message, `${call.toolName} ${shown}`)) {
    // Nothing else in the session file would tell that a person said yes.
    pi.appendEntry("purser", { approved: call.toolCallId });
    return undefined;
  }
  return { block: true, reason: "purser refused this call: the user said no, and it did not run." };
}

export default function purser(pi: Pi): void {
  pi.on("session_start", (_, context) => start(placeOf(context)));
  pi.on("tool_call", (call: ToolCall, context: Context) => gate(pi, call, context));
  pi.on("agent_end", (_, context) => record("stop", placeOf(context)));
  pi.on("session_compact", (_, context) => record("stop", placeOf(context)));
  pi.on("session_shutdown", (_, context) => record("end", placeOf(context)));
}
