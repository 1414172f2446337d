// The call's protocol, as internal/api/talk.go defines it.
import type { Hold } from "../source/source";

export interface Talk {
  run: string;
  obeyed: number;
  agent: { name: string; product: string; session: string; state: string; steers: boolean };
  call: {
    state: "off" | "connecting" | "live" | "reconnecting";
    mine: boolean;
    muted: boolean;
    message: string;
    seconds: number;
    spent: number;
    cap: number;
  };
  captions: { speaker: "user" | "voice"; text: string }[];
  unsent: string;
  requests: TalkRequest[];
  holds: (Hold & { word?: string })[];
}

export interface TalkRequest {
  id: string;
  text: string;
  source: "spoken" | "typed" | "approval";
  status: "queued" | "sent" | "received" | "uncertain" | "failed";
  detail?: string;
}

export type Order =
  | { type: "start" | "end" | "microphone_lost" | "mute" | "unmute" | "send_unsent" | "discard_unsent" }
  | { type: "request"; id: string; text: string };

/** Root mean squares, of full scale. */
export interface Levels {
  user: number;
  voice: number;
}
