// The call with a running agent, in a panel beside whatever the explorer shows.
import type { VNode } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Server } from "../source/server";
import { Line } from "../talk/line";
import type { Levels, Talk } from "../talk/types";
import { useKeys } from "./context";
import { hue, plain } from "./format";
import { Icon } from "./parts";
import { sessionLink } from "./route";
import { Captions, Composer, HeldCalls, Requests, Unsent } from "./talk-parts";

export function useLine(server: Server | undefined): Line | undefined {
  const [, redraw] = useState({});
  const [line, setLine] = useState<Line>();
  useLayoutEffect(() => {
    const made = server && new Line(server, () => redraw({}));
    setLine(made);
    return () => made?.close();
  }, [server]);
  return line;
}

export function TalkButton({ line, shown, onClick }: { line: Line; shown: boolean; onClick(): void }): VNode {
  return (
    <button
      type="button"
      class={`talk-button ${line.calling ? "on" : ""}`}
      aria-expanded={shown}
      aria-controls="talk"
      onClick={onClick}
    >
      <Icon name={line.calling && line.muted ? "unheard" : "mic"} /> <span>{line.calling ? "On call" : "Talk"}</span>
    </button>
  );
}

const AGENT_STATES: Record<string, [text: string, tone: string]> = {
  working: ["Working", "good"],
  needs_operator: ["Needs you in its terminal", "warn"],
  turn_finished: ["Turn finished", "muted"],
  failed: ["Turn failed", "bad"],
  exited: ["Ended", "muted"],
};

function agentState({ link }: Line, { agent, holds }: Talk): [text: string, tone: string] {
  if (link !== "up" && agent.state !== "exited") return ["Out of reach", "muted"];
  if (holds.length > 0 && agent.state !== "exited") return ["Waits for approval", "warn"];
  return AGENT_STATES[agent.state] ?? ["Nothing heard yet", "muted"];
}

function callState(line: Line, { call }: Talk): string {
  if (line.opening) return "Waiting for the microphone";
  if (!line.calling) return line.link === "up" && call.state !== "off" && !call.mine ? "On another page" : "No call";
  if (line.link !== "up" || call.state === "reconnecting") return "Reconnecting";
  if (call.state !== "live") return "Connecting";
  return line.muted ? "Muted, and still billed" : "Listening";
}

function trouble(line: Line, { agent, call }: Talk): string {
  if (line.link === "up") return line.problem || call.message;
  if (line.link === "ended" || agent.state === "exited") return "This run of `purser talk` has ended.";
  return line.problem || "purser does not answer. The page keeps trying, and will then send what you type.";
}

function Trouble({ message }: { message: string }): VNode {
  const pieces = plain(message).split("`");
  return <p class="trouble">{pieces.map((piece, i) => (i % 2 ? <code key={i}>{piece}</code> : piece))}</p>;
}

/** From -60 dB to -10. */
const loudness = (level: number): number => Math.round(Math.max(0, Math.min(100, 120 + 40 * Math.log10(level))));

function Meters({ line }: { line: Line }): VNode {
  const [levels, setLevels] = useState<Levels>({ user: 0, voice: 0 });
  useLayoutEffect(() => {
    line.onLevels = setLevels;
    return () => {
      line.onLevels = undefined;
    };
  }, [line]);
  return (
    <div class="levels">
      <span>You</span>
      <meter aria-label="Microphone level" max={100} value={loudness(levels.user)} />
      <span>Voice</span>
      <meter class="voice" aria-label="Voice level" max={100} value={loudness(levels.voice)} />
    </div>
  );
}

const dollars = (amount: number): string => `$${amount.toFixed(2)}`;

function Controls({ line, talk }: { line: Line; talk: Talk }): VNode {
  const { call } = talk;
  const elsewhere = !line.calling && line.link === "up" && call.state !== "off" && !call.mine;
  const seconds = Math.floor(call.seconds);
  // The first button stays one element throughout, so that it keeps the focus.
  return (
    <div class="controls">
      <div class="buttons">
        <button
          type="button"
          class={line.calling ? "" : "primary"}
          aria-disabled={!line.calling && (line.opening || line.link !== "up")}
          title={line.calling ? "m" : undefined}
          data-muted={line.calling && line.muted}
          onClick={() => (line.calling ? line.mute(!line.muted) : line.start())}
        >
          <Icon name={line.calling && line.muted ? "unheard" : "mic"} />
          {line.calling ? (line.muted ? "Unmute" : "Mute") : elsewhere ? "Move the call here" : "Start the call"}
        </button>
        {(line.calling || elsewhere) && (
          <button
            type="button"
            class="end"
            onClick={({ currentTarget }) => {
              (currentTarget.previousElementSibling as HTMLElement).focus();
              line.end();
            }}
          >
            End the call
          </button>
        )}
      </div>
      {line.calling && <Meters line={line} />}
      <p class="facts">
        <b role="status">{callState(line, talk)}</b>
        {seconds > 0 && (
          <time title="Billed in this run">{`${Math.floor(seconds / 60)}:${`${seconds % 60}`.padStart(2, "0")}`}</time>
        )}
        <span class={`cost ${call.cap > 0 && call.spent >= 0.8 * call.cap ? "warn" : ""}`}>
          {dollars(call.spent)} {call.cap > 0 && `of ${dollars(call.cap)} `}today
        </span>
      </p>
    </div>
  );
}

interface Props {
  line: Line;
  talk: Talk;
  shown: boolean;
  onShow(shown: boolean): void;
}

export function TalkPanel({ line, talk, shown, onShow }: Props): VNode {
  const panel = useRef<HTMLElement>(null);
  useKeys((key) => {
    if (key === "m") line.mute(!line.muted);
    if (key === "t") {
      onShow(true);
      requestAnimationFrame(() => panel.current?.querySelector("textarea")?.focus());
    }
    return key === "m" || key === "t";
  });
  const { agent } = talk;
  const [state, tone] = agentState(line, talk);
  const message = trouble(line, talk);
  // On a narrow screen the panel takes the place of the session.
  const makeRoom = (): void => onShow(panel.current?.offsetLeft !== 0);
  return (
    <aside id="talk" class="talk" ref={panel} hidden={!shown} aria-label={`Talk to ${plain(agent.product)}`}>
      <header>
        <h2 class="agent" style={{ "--hue": hue(agent.name) }}>
          {plain(agent.product)}
        </h2>
        <p class={`doing ${tone}`} role="status">
          {state}
        </p>
        {line.session && (
          <a class="quiet" href={sessionLink(line.session)} onClick={makeRoom}>
            Session
          </a>
        )}
      </header>
      <Controls line={line} talk={talk} />
      <div role="alert">{message && <Trouble message={message} />}</div>
      <HeldCalls line={line} talk={talk} />
      <Captions talk={talk} />
      <Unsent line={line} talk={talk} />
      <Requests line={line} talk={talk} />
      <Composer line={line} talk={talk} />
    </aside>
  );
}
