import { judge, type Place, record, start } from "../plugin/bridge.ts";

// The part of OpenCode's plugin interface that is used here.
interface Session {
  id: string;
  parentID?: string;
}

interface Host {
  directory: string;
  client: { session: { get(request: { path: { id: string } }): Promise<{ data?: Session }> } };
}

interface BusEvent {
  type: string;
  properties: { sessionID?: string; info?: Session };
}

interface Hooks {
  event(input: { event: BusEvent }): Promise<void>;
  "chat.message"(input: { sessionID: string }): Promise<void>;
  "tool.execute.before"(
    input: { tool: string; sessionID: string; callID: string },
    output: { args: unknown },
  ): Promise<void>;
  dispose(): Promise<void>;
}

export async function Purser({ client, directory }: Host): Promise<Hooks> {
  const parents = new Map<string, string | undefined>();
  const used = new Set<string>();

  /** A sub-agent is a session of its own, but belongs in the chain of the one at the top. */
  async function placeOf(session: string): Promise<Place> {
    const line = new Set<string>();
    let top = session;
    for (let id: string | undefined = session; id && !line.has(id); id = parents.get(id)) {
      line.add(id);
      top = id;
      if (parents.has(id)) continue;
      const found = await client.session.get({ path: { id } }).catch(() => undefined);
      if (found?.data) parents.set(id, found.data.parentID);
    }
    used.add(top);
    return { session_id: top, cwd: directory, agent_id: top === session ? undefined : session };
  }

  return {
    async event({ event: { type, properties } }) {
      if (type === "session.created" && properties.info) parents.set(properties.info.id, properties.info.parentID);
      if (type === "session.idle" && properties.sessionID) await record("stop", await placeOf(properties.sessionID));
    },
    async "chat.message"({ sessionID }) {
      await start(await placeOf(sessionID));
    },
    async "tool.execute.before"({ tool, sessionID, callID }, { args }) {
      const call = { tool_name: tool, tool_use_id: callID, tool_input: args ?? {} };
      const objection = await judge(await placeOf(sessionID), call);
      if (objection) throw new Error(objection.message);
    },
    // OpenCode 1.19 exits without waiting for `event`, but waits for this.
    async dispose() {
      for (const session of used) await record("end", { session_id: session, cwd: directory });
    },
  };
}
