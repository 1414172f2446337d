import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { expect } from "@playwright/test";
import { button, expectAccessible, root, seal, test } from "./purser";

const bash = (id: string, command: string) => ({ id, tool: "bash", input: { command } });
const edit = { id: "2", tool: "file_edit", input: { path: "add.sh", old_string: "2 - 3", new_string: "2 + 3" } };
const steps = [
  { think: "First see it fail.", say: "Running the test.", calls: [bash("1", "test $(sh add.sh) = 5")] },
  { calls: [edit] },
  { calls: [bash("3", "echo ask; sh add.sh")] },
  { say: "It adds now." },
];

test("watch a session that purser runs, and approve its call", async ({ page, purser }) => {
  test.skip(process.platform !== "linux", "the sandbox needs Linux");
  const [scenario, shop] = [join(purser.home, "scenario.json"), join(purser.home, "shop")];
  writeFileSync(scenario, JSON.stringify({ turns: [{ prompt: "fix add", steps }] }));
  mkdirSync(shop);
  writeFileSync(join(shop, "add.sh"), "echo $((2 - 3))\n");
  const model = spawn("python3", ["-I", "-S", root("test/rig/scripted_model.py"), scenario, "--strict"]);
  try {
    const [url] = await once(createInterface(model.stdout), "line");
    Object.assign(purser.env, { ANTHROPIC_API_KEY: "none", ANTHROPIC_BASE_URL: url });
    const id = purser.run(["run", "--detach", "--workspace", shop, "--model", "claude-test", "fix add"]).trim();
    writeFileSync(join(purser.home, ".purser", "policy.yaml"), "ask: [{id: greet, pattern: echo ask, reason: a test}]");
    await purser.serve();
    await purser.open(page, `session/run/${id}`);
    await button(page, "Approve").click();
    await expect(page.getByText("It adds now.")).toHaveCount(1);
    await expect(seal(page)).toContainText("Verified in this browser");
    await expect(page.getByText("Running the test.")).toHaveCount(1);
    await expect(page.locator(".call")).toContainText([/bash.*failed/, /file_edit.*add.sh.*\+1/, /Approved by/]);
    await expect(page.locator("main")).not.toContainText("assistant.delta");
    await expectAccessible(page);
  } finally {
    model.kill();
  }
});
