// Action capsules as a tree, in the words of internal/ledger/format.
import { type Members, object, text } from "../verify/json";
import type { Name } from "../verify/types";

/** An action capsule, and where the ledger keeps it. Once erased it has only its ids. */
export interface Statement extends Name {
  id: string;
  parent: string;
  sequence: number;
  capsule?: Members;
}

export function statementOf(capsule: Members, name: Name, sequence: number): Statement {
  const parent = text(object(capsule.chain).parent_capsule_id);
  return { ...name, id: text(capsule.capsule_id), parent, sequence, capsule };
}

export function stateOf({ capsule }: Statement): string {
  if (!capsule) return "erased";
  const [disposition, effect] = [object(capsule.disposition), object(capsule.effect)];
  const [verdict, status, human] = [text(disposition.verdict_class), text(effect.status), disposition.human_disposed];
  let state = verdict || text(disposition.decision) || "noted";
  if (["confirmed", "failed", "reverted"].includes(status)) state = status;
  else if (status === "dispatched") state += ", unconfirmed";
  else if (verdict === "hitl_dispatched") state = "held";
  else if (human && disposition.decision === "accept" && ["", "deferred"].includes(verdict))
    return "approved by a person";
  else if (human && verdict === "denied") return "rejected by a person";
  else if (state === "accept") state = "allowed";
  else if (verdict === "resolved") state = "closed without running";
  const notes = [
    human && "by a person's decision",
    effect.effect_attestation === "gate_executed" && "relayed by the gate",
    object(capsule.provenance_mode).mode === "backfilled" && "backfilled",
  ];
  return [state, ...notes].filter(Boolean).join(", ");
}

/** Returns the tree that a statement is in, each parent before its children, with their depths. */
export function treeOf(all: Statement[], id: string): [Statement, number][] {
  const byId = new Map(all.map((statement) => [statement.id, statement]));
  const children = Map.groupBy(all, (statement) => statement.parent);
  let root = byId.get(id);
  // A file may claim a cycle.
  for (let steps = 0; root && byId.has(root.parent) && steps < all.length; steps++) root = byId.get(root.parent);
  const tree: [Statement, number][] = [];
  for (const stack: typeof tree = root ? [[root, 0]] : []; stack.length > 0; ) {
    const [statement, depth] = stack.pop() as [Statement, number];
    tree.push([statement, depth]);
    for (const child of children.get(statement.id)?.toReversed() ?? [])
      if (child !== root) stack.push([child, depth + 1]);
    children.delete(statement.id);
  }
  return tree;
}
