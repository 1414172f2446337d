// This page's line to the companion: the socket, the sound, and what must outlive a dropped socket.
import { Refusal, type Server } from "../source/server";
import { recall, remember } from "../storage";
import { list, object, parseExactly, parseObject, text } from "../verify/json";
import type { Name } from "../verify/types";
import { openSound, type Sound } from "./audio";
import SocketWorker from "./socket?worker&inline";
import type { Levels, Order, Talk } from "./types";

/** The server's limit on a typed request, in bytes. */
const MAX_TYPED = 100_000;
/** A socket that leaves an order unanswered for this long is given up. */
const PATIENCE_MS = 10_000;
/** After a longer break the user may have left, so the microphone is closed. */
const RESUME_MS = 20_000;

/** A typed request that the server has not confirmed. */
interface Typed {
  id: string;
  text: string;
  /** The companion that it is meant for. */
  run: string;
  /** Its place among the present socket's orders. */
  order?: number;
}

const storedRequests = (): Typed[] =>
  list(parseObject(recall("sessionStorage", "talk.typed")).all)
    .map(object)
    .map((one) => ({ id: text(one.id), text: text(one.text), run: text(one.run) }));

export class Line {
  /** The last state that the server gave. */
  talk?: Talk;
  link: "down" | "up" | "ended" = "down";
  /** What went wrong on this side, in plain words. */
  problem = "";
  /** The browser is being asked for the microphone. */
  opening = false;
  muted = false;
  unconfirmed = storedRequests();
  /** What is in the box. */
  draft = recall("sessionStorage", "talk.draft");
  onLevels?: (levels: Levels) => void;

  private worker?: Worker;
  private sound?: Sound;
  /** How many orders this socket was given, and which of them asked for the call. */
  private orders = 0;
  private started = 0;
  private timers = { answer: 0, redial: 0, resume: 0 };
  private failures = 0;

  constructor(
    readonly server: Server,
    private onChange: () => void,
  ) {
    void this.dial();
  }

  /** Whether this page holds the call, or means to. */
  get calling(): boolean {
    return !!this.sound;
  }

  get session(): Name | undefined {
    const agent = this.talk?.agent;
    return agent?.session ? { agent: agent.name, session: agent.session } : undefined;
  }

  private async dial(): Promise<void> {
    try {
      const address = (this.talk || (await this.server.mayTalk())) && (await this.server.talkSocket());
      if (!address || this.link === "ended") return;
      this.worker = new SocketWorker();
      this.worker.onmessage = ({ data }) => (data ? this.hear(data) : this.drop());
      this.worker.onerror = () => this.drop();
      this.worker.postMessage(address);
      this.orders = 0;
      this.expectAnswer();
    } catch (error) {
      if (error instanceof Refusal && [401, 403, 404].includes(error.status)) this.close();
      else this.drop();
    }
  }

  private expectAnswer(): void {
    this.timers.answer ||= window.setTimeout(() => this.drop(), PATIENCE_MS);
  }

  private cancel(timer: keyof Line["timers"]): void {
    clearTimeout(this.timers[timer]);
    this.timers[timer] = 0;
  }

  private unplug(): void {
    if (this.worker) this.worker.onmessage = this.worker.onerror = null;
    this.worker?.terminate();
    this.worker = undefined;
    this.cancel("answer");
    this.cancel("redial");
  }

  private drop(): void {
    if (this.link === "ended") return;
    this.unplug();
    this.link = "down";
    if (this.talk?.agent.state === "exited") this.release();
    this.timers.redial = window.setTimeout(() => this.dial(), Math.min(250 * 2 ** this.failures++, 4000));
    if (this.sound) {
      this.timers.resume ||= window.setTimeout(
        () => this.release("The call was ended, as purser did not answer for 20 seconds."),
        RESUME_MS,
      );
    }
    this.onChange();
  }

  /** Ends the line for good. */
  close(): void {
    this.unplug();
    this.link = "ended";
    this.release();
  }

  private hear(state: string): void {
    const talk: Talk = JSON.parse(state);
    // A held call's numbers must read as they will run.
    if (talk.holds.length > 0) talk.holds = (parseExactly(state) as Talk).holds;
    const sameRun = this.talk?.run === talk.run;
    this.talk = talk;
    this.cancel("answer");
    if (this.link === "down") this.catchUp(talk.run, sameRun);
    const open = this.unconfirmed.filter(({ order = Infinity }) => order > talk.obeyed);
    if (open.length < this.unconfirmed.length) this.keep(open);
    if (talk.obeyed < this.orders) this.expectAnswer();
    if (this.sound && talk.obeyed >= this.started && !talk.call.mine) this.release();
    this.onChange();
  }

  /** The companion knows a request by its id, so one that did arrive is not doubled. Another companion would not. */
  private catchUp(run: string, sameRun: boolean): void {
    [this.link, this.failures] = ["up", 0];
    this.cancel("resume");
    const strays = this.unconfirmed.filter((typed) => typed.run !== run);
    this.keep(this.unconfirmed.filter((typed) => typed.run === run));
    for (const typed of this.unconfirmed) this.offer(typed);
    if (sameRun) this.claim();
    else this.release();
    if (strays.length === 0) return;
    this.type([...strays.map((typed) => typed.text), this.draft].filter(Boolean).join("\n\n"));
    this.problem = "What you typed may not have reached the agent before it ended. It is back in the box.";
  }

  /** Returns the order's place, unless the line is down. */
  order(order: Order): number | undefined {
    if (this.link !== "up") return undefined;
    this.worker?.postMessage(JSON.stringify(order));
    this.expectAnswer();
    return ++this.orders;
  }

  private offer(typed: Typed): void {
    typed.order = this.order({ type: "request", id: typed.id, text: typed.text });
  }

  private keep(unconfirmed: Typed[]): void {
    this.unconfirmed = unconfirmed;
    remember("sessionStorage", "talk.typed", JSON.stringify({ all: unconfirmed }));
  }

  type(draft: string): void {
    this.draft = draft;
    remember("sessionStorage", "talk.draft", draft);
    this.onChange();
  }

  /** Sends the draft, now or when the line is back. */
  submit(): void {
    const text = this.draft.trim().toWellFormed();
    if (!text || !this.talk || this.link === "ended") return;
    if (new Blob([text]).size > MAX_TYPED) {
      this.problem = "A request can have 100,000 bytes at most. Put the rest in a file, and name it.";
      this.onChange();
      return;
    }
    // crypto.randomUUID is missing on a page without HTTPS, where typing must still work.
    const typed = { id: crypto.getRandomValues(new Uint32Array(4)).join("-"), text, run: this.talk.run };
    this.keep([...this.unconfirmed, typed]);
    this.offer(typed);
    this.problem = "";
    this.type("");
  }

  async start(): Promise<void> {
    if (this.opening || this.sound || this.link !== "up") return;
    [this.opening, this.muted, this.problem] = [true, false, ""];
    this.onChange();
    try {
      this.sound = await openSound(
        (levels) => this.onLevels?.(levels),
        () => {
          this.order({ type: "microphone_lost" });
          this.release("The microphone was disconnected, so the call was ended.");
        },
      );
      if (this.link === "up") this.claim();
      else this.release();
    } catch (error) {
      this.problem = (error as Error).message;
    }
    this.opening = false;
    this.onChange();
  }

  /** Asks for the call, if this page has the microphone open. */
  private claim(): void {
    if (!this.sound) return;
    const port = this.sound.port();
    this.worker?.postMessage(port, [port]);
    this.started = this.order({ type: "start" }) ?? 0;
    this.mute(this.muted);
  }

  mute(muted: boolean): void {
    if (!this.sound) return;
    this.muted = muted;
    this.sound.mute(muted);
    this.order({ type: muted ? "mute" : "unmute" });
    this.onChange();
  }

  end(): void {
    this.order({ type: "end" });
    this.release();
  }

  private release(why = ""): void {
    this.sound?.close();
    this.sound = undefined;
    this.problem = why;
    this.cancel("resume");
    this.onChange();
  }
}
