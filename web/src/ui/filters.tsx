import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import { useShared } from "./context";
import { lastPart, plain } from "./format";
import { go, link, PERIODS, type Route } from "./route";

interface ChoiceProps {
  route: Route;
  name: string;
  label: string;
  any: string;
  options: [value: string, label: string][];
}

/** Chooses one parameter of the address. */
export function Choice({ route, name, label, any, options }: ChoiceProps): VNode {
  const value = route.query.get(name) ?? "";
  const listed =
    !value || options.some(([other]) => other === value) ? options : [...options, [value, value.replace("..", " to ")]];
  return (
    <select
      aria-label={label}
      class={value ? "chosen" : ""}
      value={value}
      onChange={(event) => go(link(route.view, route.query, { [name]: event.currentTarget.value }))}
    >
      <option value="">{any}</option>
      {listed.map(([option, text = ""]) => (
        <option key={option} value={option}>
          {plain(text)}
        </option>
      ))}
    </select>
  );
}

const distinct = (values: string[]): [string, string][] =>
  [...new Set(values)]
    .filter(Boolean)
    .sort((a, b) => a.localeCompare(b))
    .map((value) => [value, value]);

export function Filters({ route }: { route: Route }): VNode {
  const sessions = useShared().listing?.sessions ?? [];
  const agents = useMemo(() => distinct(sessions.map((session) => session.agent)), [sessions]);
  const projects = useMemo(() => distinct(sessions.map((session) => lastPart(session.dir))), [sessions]);
  return (
    <>
      <Choice route={route} name="agent" label="Agent" any="All agents" options={agents} />
      <Choice route={route} name="project" label="Project" any="All projects" options={projects} />
      <Choice route={route} name="time" label="Time" any="Any time" options={Object.entries(PERIODS)} />
    </>
  );
}
