// A tool call: one line, which unfolds to its arguments and output.
import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import { changesOf } from "../model/changes";
import { type Call, type Effect, type Entry, pretty, readable, type Step } from "../model/entry";
import { planOf } from "../model/plan";
import { list, object, text } from "../verify/json";
import type { Name } from "../verify/types";
import { Arguments, Tally } from "./arguments";
import { useShared } from "./context";
import { duration, plain, relative, uncoloured } from "./format";
import { Answer } from "./holds";
import { Icon, type IconName, Pre } from "./parts";
import { sessionLink } from "./route";

type Look = [icon: IconName, tone: string, label: string];

const STATUSES: Record<string, Look> = {
  success: ["check", "good", "succeeded"],
  failure: ["cross", "bad", "failed"],
  blocked: ["stop", "bad", "refused"],
  partial: ["warn", "warn", "partial"],
};

const EFFECTS: Record<Effect, Look> = {
  passed: ["check", "muted", "Allowed"],
  flagged: ["warn", "warn", "Flagged"],
  approved: ["check", "good", "Approved"],
  asked: ["wait", "warn", "Put to the user"],
  held: ["wait", "warn", "Held"],
  rejected: ["stop", "bad", "Rejected"],
  denied: ["stop", "bad", "Denied"],
  mismatch: ["warn", "bad", "Ran without the gate's leave"],
};

export function StepLine({ step, name }: { step: Step; name: Name }): VNode {
  const [icon, tone, label] = EFFECTS[step.effect];
  const { body } = step;
  const why = step.kind === "mismatch" ? step.summary : text(step.kind === "approval" ? body.note : body.reason);
  return (
    <p class="step">
      <a class={tone} href={sessionLink(name, step.sequence, true)}>
        <Icon name={icon} />
        {body.observed ? `Only noted: ${text(body.verdict)}` : label}
        {step.by && ` by ${plain(step.by)}`}
      </a>
      <span>
        {plain(why)} {list(body.rules).length > 0 && <code>{plain(list(body.rules).map(text).join(", "))}</code>}
      </span>
    </p>
  );
}

/** The decision that used an answer only repeats it. */
const withoutEchoes = (steps: Step[]): Step[] =>
  steps.filter(
    (step) =>
      step.kind !== "decision" ||
      !step.by ||
      !steps.some((other) => other.kind === "approval" && other.body.hold === step.body.hold),
  );

const AUTHORITIES: Record<string, string> = {
  autonomous: "Nobody was asked",
  policy: "Under the agent's own rules",
  escalated: "Put to a person",
};

function allowedBy({ authority, steps }: Call): string {
  const [type, reference] = [text(authority.type), text(authority.policy_reference)];
  if (type === "human_approved") return `Approved by ${text(authority.approver) || "the user"}`;
  // Most transcripts do not say who allowed a call, and their capsules are then autonomous.
  if (type === "autonomous" && !reference) return steps.length > 0 ? "" : "No approval is on record";
  return [AUTHORITIES[type] ?? type, reference].filter(Boolean).join(": ");
}

/** A call's summary, or failing that its plan's state or its arguments. */
function subjectOf(entry: Entry, call: Call): string {
  const summary = (entry.summary || call.steps.find((step) => step.kind === "decision")?.summary || "").replace(
    `${call.tool}: `,
    "",
  );
  if (summary && summary !== call.tool) return summary;
  const plan = Object.values(object(call.arguments)).map(planOf).find(Boolean);
  if (!plan) {
    const given = Object.entries(object(call.arguments)).filter(([, value]) => value !== "");
    return (
      given.map(([name, value]) => `${name}: ${text(value) || pretty(value).replace(/\s+/g, " ")}`).join(", ") ||
      text(call.arguments)
    );
  }
  const done = `${plan.filter((task) => task.status === "completed").length} of ${plan.length} done`;
  return [done, plan.find((task) => task.status === "in_progress")?.text].filter(Boolean).join(" · ");
}

interface Props {
  entry: Entry;
  call: Call;
  name: Name;
  dir: string;
  open: boolean | undefined;
  onToggle(open: boolean): void;
}

export function CallView({ entry, call, name, dir, open: chosen, onToggle }: Props): VNode {
  const { holds } = useShared();
  const changes = useMemo(() => changesOf(call.arguments), [call]);
  const steps = withoutEchoes(call.steps);
  const hold = holds.find(({ id }) => steps.some((step) => step.body.hold === id));
  // What a person is asked to approve is never folded away.
  const open = hold !== undefined || (chosen ?? false);
  const stopped = !call.reported && steps.some((step) => step.effect === "held") && entry.status === "blocked";
  const [icon, tone, label] = hold
    ? ["wait" as const, "warn", "waiting"]
    : stopped
      ? ["wait" as const, "warn", "held"]
      : (STATUSES[entry.status] ?? ["unknown" as const, "muted", "no result"]);
  const output = open ? uncoloured(readable(call.result)) : "";
  const subject = subjectOf(entry, call);
  return (
    <div class={`call ${open ? "open" : ""} ${hold ? "waiting" : ""}`}>
      <button type="button" class="line" aria-expanded={open} onClick={() => onToggle(!open)}>
        <span class={tone}>
          <Icon name={icon} />
        </span>
        <b>{plain(call.tool) || "result"}</b>
        <code>{plain(relative(subject.slice(0, 300), dir))}</code>
        {changes.changes.length > 0 && tone !== "bad" && <Tally changes={changes.changes} />}
        <span class={entry.status === "success" ? "unseen" : `state ${tone}`}>{label}</span>
        {call.durationMs >= 1000 && <span class="took">{duration(call.durationMs)}</span>}
        <Icon name="right" />
      </button>
      {open && (
        <div class="panel">
          <Arguments {...changes} dir={dir} lines={hold ? 200 : undefined} />
          {output.trim() && (
            <div class="output">
              <Pre text={output} />
            </div>
          )}
          <p class="facts">
            <span>{call.reported ? plain(allowedBy(call)) : hold ? "" : "The agent has not told of this call"}</span>
            {call.sideEffects.map((effect) => (
              <span key={effect}>{plain(relative(effect, dir))}</span>
            ))}
          </p>
        </div>
      )}
      {steps.map(
        (step) => (open || step.effect !== "passed") && <StepLine key={step.sequence} step={step} name={name} />,
      )}
      {hold && <Answer hold={hold} />}
    </div>
  );
}
