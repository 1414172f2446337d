// What is said and asked in a call.
import type { ComponentChildren, VNode } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { changesOf } from "../model/changes";
import type { Line } from "../talk/line";
import type { Talk, TalkRequest } from "../talk/types";
import { Arguments } from "./arguments";
import { plain, sentence } from "./format";
import { AnswerButtons } from "./holds";
import { Clipped, Icon, type IconName } from "./parts";

interface Props {
  line: Line;
  talk: Talk;
}

/** A box that keeps its end in view, unless the reader has scrolled back. */
function Tail(props: { class: string; label: string; children: ComponentChildren }): VNode {
  const box = useRef<HTMLDivElement>(null);
  const following = useRef(true);
  const follow = (): void => void (following.current && box.current?.scrollTo(0, box.current.scrollHeight));
  useLayoutEffect(follow);
  useLayoutEffect(() => {
    const sizes = new ResizeObserver(follow);
    sizes.observe(box.current as Element);
    return () => sizes.disconnect();
  }, []);
  const top = useRef(0);
  const scrolled = (): void => {
    const { scrollTop, clientHeight, scrollHeight } = box.current as Element;
    following.current =
      scrollTop + clientHeight >= scrollHeight - 24 || (following.current && scrollTop >= top.current);
    top.current = scrollTop;
  };
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
    <section ref={box} class={props.class} aria-label={props.label} tabIndex={0} onScroll={scrolled}>
      {props.children}
    </section>
  );
}

/** They are no live region: a screen reader would talk over the call, and into its microphone. */
export function Captions({ talk }: { talk: Talk }): VNode {
  return (
    <Tail class="captions" label="Captions">
      {talk.captions.length === 0 && (
        <p class="hint">
          Ask what {plain(talk.agent.product)} is doing, or tell it what to do next. A call sends your speech and the
          agent's events to OpenAI.
        </p>
      )}
      {talk.captions.map(({ speaker, text }, i) => (
        <p key={i} class={speaker} dir="auto">
          <b class="unseen">{speaker === "user" ? "You: " : "Voice: "}</b>
          {plain(text)}
        </p>
      ))}
    </Tail>
  );
}

export function HeldCalls({ line, talk }: Props): VNode {
  return (
    <div class="held" aria-live="polite">
      {talk.holds.map((hold) => (
        <section key={hold.id} class="hold" aria-label={`Held call of ${plain(hold.tool)}`}>
          <h3>
            <Icon name="wait" /> {plain(hold.tool)} <span>{plain(hold.reason)}</span>
          </h3>
          <div class="panel">
            <Arguments {...changesOf(hold.arguments)} dir="" lines={200} />
          </div>
          {hold.word && line.calling && (
            // A screen reader that spoke the word unasked would approve the call.
            <p class="word" aria-live="off">
              To approve, say <strong>{plain(hold.word)}</strong>
            </p>
          )}
          <AnswerButtons hold={hold} live={line.server} />
        </section>
      ))}
    </div>
  );
}

/** A request is passed on within this time of its last word, and should not flash by as unsent. */
const PASSING_MS = 2000;

export function Unsent({ line, talk }: Props): VNode | null {
  const [left, setLeft] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setLeft(!!talk.unsent), talk.unsent ? PASSING_MS : 0);
    return () => clearTimeout(timer);
  }, [talk.unsent]);
  if (!talk.unsent || !left) return null;
  const off = line.link !== "up";
  return (
    <section class="unsent" aria-label="Not passed on">
      <div class="buttons">
        <h3>Not passed on</h3>
        <button type="button" class="quiet" disabled={off} onClick={() => line.order({ type: "discard_unsent" })}>
          Discard
        </button>
        <button type="button" disabled={off} onClick={() => line.order({ type: "send_unsent" })}>
          Send to the agent
        </button>
      </div>
      <Tail class="words" label="Your words">
        {plain(talk.unsent)}
      </Tail>
    </section>
  );
}

const STATUSES: Record<TalkRequest["status"] | "waiting", [icon: IconName, tone: string, meaning: string]> = {
  waiting: ["wait", "muted", "It has not reached purser yet"],
  queued: ["wait", "muted", "purser has it, and is passing it on"],
  sent: ["send", "muted", "It was sent, and the agent has not shown it back yet"],
  received: ["check", "good", "The agent has shown it back"],
  uncertain: ["warn", "warn", "It may or may not have arrived, and is not sent again"],
  failed: ["cross", "bad", "It did not reach the agent"],
};

export function Requests({ line, talk }: Props): VNode | null {
  const waiting = line.unconfirmed.map(({ id, text }) => ({
    id,
    text,
    source: "typed",
    status: "waiting" as const,
    detail: "",
  }));
  const all = [...talk.requests, ...waiting];
  if (all.length === 0) return null;
  return (
    <Tail class="requests" label="Requests">
      <h3>Requests</h3>
      <ol>
        {all.map(({ id, text, source, status, detail }) => {
          const [icon, tone, meaning] = STATUSES[status];
          return (
            <li key={id}>
              <span class="source" role="img" aria-label={source} title={source}>
                <Icon name={source === "spoken" ? "mic" : source === "typed" ? "keys" : "sealed"} />
              </span>
              <div>
                <Clipped text={text} lines={2}>
                  {(shown) => <p dir="auto">{plain(shown)}</p>}
                </Clipped>
                {detail && (
                  <p class="muted">
                    {plain(sentence(detail))}
                    {status === "uncertain" && " It is not sent again."}
                  </p>
                )}
              </div>
              <span class={`status ${tone}`} title={meaning} aria-live="polite">
                <Icon name={icon} /> {status}
              </span>
            </li>
          );
        })}
      </ol>
    </Tail>
  );
}

export function Composer({ line, talk }: Props): VNode {
  const { product, state, steers } = talk.agent;
  const submit = (event: Event): void => {
    event.preventDefault();
    line.submit();
  };
  return (
    <form class="composer" onSubmit={submit}>
      <textarea
        aria-label="Request"
        placeholder={`Type a request to ${plain(product)}`}
        rows={1}
        value={line.draft}
        onInput={({ currentTarget }) => line.type(currentTarget.value)}
        onKeyDown={(event) => {
          if (event.key === "Escape") event.currentTarget.blur();
          if (event.key === "Enter" && !event.shiftKey && !event.isComposing) submit(event);
        }}
      />
      <button type="submit" class="primary" aria-label="Send" disabled={!line.draft.trim() || line.link === "ended"}>
        <Icon name="send" />
      </button>
      {!steers && state === "working" && <p>{plain(product)} reads a request when its turn has ended.</p>}
    </form>
  );
}
