import { list, object, text } from "../verify/json";

export interface Task {
  status: string;
  text: string;
}

const TEXTS = ["content", "step", "description"];
const BESIDES = ["status", "id", "priority", "activeForm"];

/** Reads an agent's list of things to do. A list with any other member is none, so nothing is hidden. */
export function planOf(value: unknown): Task[] | undefined {
  const tasks = list(value)
    .map(object)
    .map((task) => {
      const [name = "", ...others] = Object.keys(task).filter((member) => !BESIDES.includes(member));
      return { status: text(task.status), text: TEXTS.includes(name) && others.length === 0 ? text(task[name]) : "" };
    });
  return tasks.length > 0 && tasks.every((task) => task.status && task.text) ? tasks : undefined;
}
