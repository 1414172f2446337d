// Calls that wait for a person.
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { changesOf } from "../model/changes";
import type { Hold, Live } from "../source/source";
import { Arguments } from "./arguments";
import { useShared, useTitle } from "./context";
import { moment, plain, sentence } from "./format";
import { Agent, Icon, Notice } from "./parts";
import { sessionLink } from "./route";

export function Answer({ hold }: { hold: Hold }): VNode {
  const { source, mayAnswer } = useShared();
  if (mayAnswer && source.live) return <AnswerButtons hold={hold} live={source.live} />;
  return <p class="answer muted">It waits for an approver. This token may only read.</p>;
}

export function AnswerButtons({ hold, live }: { hold: Hold; live: Live }): VNode {
  const [note, setNote] = useState("");
  const [state, setState] = useState<{ busy?: boolean; error?: string }>({});
  const answer = (approve: boolean): void => {
    setState({ busy: true });
    live.answer(hold.id, approve, note).catch((error: Error) => setState({ error: error.message }));
  };
  return (
    <div class="answer">
      <button type="button" class="primary" disabled={state.busy} onClick={() => answer(true)}>
        Approve once
      </button>
      <button type="button" disabled={state.busy} onClick={() => answer(false)}>
        Reject
      </button>
      <input
        aria-label="Note"
        placeholder="Add a note"
        maxLength={500}
        value={note}
        onInput={(event) => setNote(event.currentTarget.value)}
      />
      {state.error && (
        <p class="bad" role="alert">
          {sentence(state.error)}
        </p>
      )}
    </div>
  );
}

export function Holds(): VNode {
  const { holds } = useShared();
  useTitle("Held calls");
  if (holds.length === 0) {
    return (
      <Notice title="No call is waiting">
        <p>When the gate holds a call, it appears here for you to approve or reject.</p>
      </Notice>
    );
  }
  return (
    <div class="sheet narrow">
      <h1>Held calls</h1>
      {holds.map((hold) => (
        <section key={hold.id} class="hold" aria-label={`Hold ${hold.id}`}>
          <h2>
            <Icon name="wait" /> {plain(hold.tool)} <span>{plain(hold.reason)}</span>
          </h2>
          <p class="facts">
            <Agent name={hold.agent} />
            <span>{plain(hold.cwd)}</span>
            <span>{hold.rules.join(", ")}</span>
            <span>until {moment(Date.parse(hold.expires_at))}</span>
            <a href={sessionLink(hold, hold.sequence)}>See what led to it</a>
          </p>
          <div class="panel">
            <Arguments {...changesOf(hold.arguments)} dir="" lines={200} />
          </div>
          <Answer hold={hold} />
        </section>
      ))}
    </div>
  );
}
