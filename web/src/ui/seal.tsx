// What the browser's verifier found, whose key it was, and what that leaves unproven.
import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import type { Reading, Tampering } from "../model/reading";
import type { Verdict } from "../verify/bundle";
import { fingerprint, isKey } from "../verify/crypto";
import { type Fault, type Name, OWN, sameName } from "../verify/types";
import { useShared } from "./context";
import { count, plain, sentence, whole } from "./format";
import { Copy, Icon } from "./parts";
import { sessionLink } from "./route";

function Keys({ keys: [first, ...later], ours }: { keys: string[]; ours: boolean }): VNode {
  const { pin, setPin } = useShared();
  const [typed, setTyped] = useState("");
  const key = typed.trim().toLowerCase();
  const submit = (event: Event): void => {
    event.preventDefault();
    setPin(key);
  };
  return (
    <section>
      <h2>Whose key</h2>
      {first && (
        <p>
          <code class="key">{plain(first)}</code> <Copy text={first} what="the key" />
        </p>
      )}
      {later.length > 0 && (
        <p>
          {ours ? "It handed over, with both keys' signatures, to" : "Other capsules are signed by"}{" "}
          {later.map(fingerprint).join(", ")}.
        </p>
      )}
      {pin ? (
        <p>
          {pin === first
            ? "This is the key that you pinned."
            : [
                "You pinned ",
                <code key="pin" class="key">
                  {pin}
                </code>,
              ]}{" "}
          <button type="button" onClick={() => setPin("")}>
            Unpin
          </button>
        </p>
      ) : (
        <form class="pin" onSubmit={submit}>
          <p>
            The record names this key itself, so one that was signed anew would pass too. Ask its owner for{" "}
            <code>purser keys public</code>, and pin that.
          </p>
          <input
            aria-label="The key to pin"
            placeholder="64 hex digits"
            spellcheck={false}
            value={typed}
            onInput={(event) => setTyped(event.currentTarget.value)}
          />
          <button type="submit" disabled={!isKey(key)}>
            Pin
          </button>
          {first && isKey(first) && (
            <button type="button" onClick={() => setPin(first)}>
              Pin the key above
            </button>
          )}
        </form>
      )}
    </section>
  );
}

function Where({ fault, here }: { fault: Fault; here?: Name }): VNode {
  const { agent, session, sequence } = fault;
  const reason = plain(sentence(fault.reason));
  if (agent === undefined || session === undefined) return <span>{reason}</span>;
  const capsule = sequence === undefined ? "" : `capsule ${sequence}`;
  if (sameName(fault, OWN) || agent === "meta")
    return <span>{`In the record's own chain${capsule && `, ${capsule}`}: ${plain(fault.reason)}.`}</span>;
  const place = [here && sameName(fault, here) ? "" : plain(`${agent}/${session.slice(0, 8)}`), capsule]
    .filter(Boolean)
    .join(", ");
  return (
    <span>
      {place && <a href={sessionLink({ agent, session }, sequence)}>{`at ${place}`}</a>} {reason}
    </span>
  );
}

interface BarProps {
  tone: "good" | "bad" | "busy";
  title: string;
  detail: ComponentChildren;
  keys: string[];
  progress?: number;
  action?: ComponentChildren;
  children: ComponentChildren;
}

function Bar({ tone, title, detail, keys, progress, action, children }: BarProps): VNode {
  const { pin } = useShared();
  const [open, setOpen] = useState(false);
  return (
    <div class={`seal is-${tone}`}>
      <div class="seal-line">
        <Icon name={tone === "good" ? "sealed" : tone === "bad" ? "broken" : "wait"} />
        <p>
          <b role="status">{title}</b> {detail}
        </p>
        {action}
        <button type="button" class="quiet" aria-expanded={open} onClick={() => setOpen(!open)}>
          <span>
            Key<span class="wide">{keys[0] && ` ${plain(keys[0].slice(0, 8))},`}</span>{" "}
            {pin && pin === keys[0] ? "pinned" : "not pinned"}
          </span>
          <Icon name="right" />
        </button>
      </div>
      {progress !== undefined && <progress aria-label="Verifying" value={progress} />}
      {open && <div class="seal-more">{children}</div>}
    </div>
  );
}

function Limits({ logSize, children }: { logSize?: number; children?: ComponentChildren }): VNode {
  return (
    <section>
      <h2>What this browser checks</h2>
      <p>
        Each capsule's hash, signature and link to the one before
        {logSize === undefined
          ? ". There is no signed checkpoint."
          : `, and its place in the signed checkpoint of ${count(logSize, "capsule")}.`}
      </p>
      <h2>What that does not prove</h2>
      <ul>
        {children}
        <li>That the agent could not reach the key, or that what was sealed is true.</li>
        <li>That this page is honest, if it came from someone else. Open their file in your own purser.</li>
      </ul>
    </section>
  );
}

const WAYS = { edit: "Edit its text", signature: "Forge its signature", remove: "Remove it" };

interface Props {
  reading: Reading;
  /** The capsule that the reader has open. */
  sequence?: number;
  tampering?: Tampering;
  onTamper(tampering?: Tampering): void;
}

export function SessionSeal({ reading, sequence, tampering, onTamper }: Props): VNode {
  const { listing } = useShared();
  const { standing, items, done, proved, expected, name } = reading;
  // A sound session does not excuse the file that it came in.
  const fault = reading.fault ?? listing?.verdict?.fault;
  const shown = reading.groups.filter((group) => group.members[0]?.header);
  const victim = tampering?.sequence ?? sequence ?? shown[Math.min(2, shown.length - 1)]?.members[0]?.sequence ?? 0;
  const unproven = fault?.newer || (!fault && !done && reading.error);
  const checked = reading.excerpt ? `An excerpt of ${count(proved, "capsule")}` : count(proved, "capsule");
  const progress = expected > 0 && `${whole(items.length)} of ${count(Math.max(expected, items.length), "capsule")}`;
  const action = tampering ? (
    <button type="button" class="primary" onClick={() => onTamper()}>
      Undo tampering
    </button>
  ) : (
    done &&
    !fault && (
      <button type="button" class="quiet wide" onClick={() => onTamper({ how: "edit", sequence: victim })}>
        Try tampering
      </button>
    )
  );
  return (
    <Bar
      tone={fault || unproven ? "bad" : done ? "good" : "busy"}
      title={
        unproven
          ? "Not verified"
          : fault
            ? tampering
              ? "Your copy is broken"
              : "Broken"
            : done
              ? "Verified in this browser"
              : "Verifying"
      }
      detail={
        fault ? (
          <Where fault={fault} here={name} />
        ) : (
          <span>{unproven ? reading.error?.message : done ? checked : progress}</span>
        )
      }
      keys={standing.keys}
      progress={done || unproven ? undefined : items.length / Math.max(expected, items.length, 1)}
      action={action}
    >
      <Limits logSize={standing.checkpoint?.size}>
        <li>That the session ends here, or that no later checkpoint exists.</li>
      </Limits>
      <div>
        <Keys keys={standing.keys} ours={standing.checkpoint !== undefined} />
        <section>
          <h2>Try tampering with capsule {victim}</h2>
          <p>This changes the page's own copy, and verifies it again.</p>
          <p class="buttons">
            {Object.entries(WAYS).map(([how, label]) => (
              <button
                key={how}
                type="button"
                aria-pressed={tampering?.how === how}
                onClick={() => onTamper({ how: how as Tampering["how"], sequence: victim })}
              >
                {label}
              </button>
            ))}
          </p>
        </section>
      </div>
    </Bar>
  );
}

export function FileSeal({ verdict, sessions }: { verdict: Verdict; sessions: number }): VNode {
  const { fault, keys, capsules, erased } = verdict;
  const checked = `${count(capsules, "capsule")} in ${count(sessions, "session")}${erased ? `, ${whole(erased)} of them erased` : ""}`;
  return (
    <Bar
      tone={fault ? "bad" : "good"}
      title={
        verdict.verdict === "valid"
          ? "Verified in this browser"
          : verdict.verdict === "invalid"
            ? "Broken"
            : "Not verified"
      }
      detail={fault ? <Where fault={fault} /> : <span>{checked}</span>}
      keys={keys}
    >
      <Limits logSize={verdict.logSize}>
        {verdict.whole.length < sessions && (
          <li>That {count(sessions - verdict.whole.length, "session")} of these had no further capsules.</li>
        )}
        <li>That this is the record's latest state.</li>
      </Limits>
      <Keys keys={keys} ours={verdict.logSize !== undefined} />
    </Bar>
  );
}
