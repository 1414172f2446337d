import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "@playwright/test";
import { button, expectAccessible, seal, test } from "./purser";

test("approve one held call, and reject another", async ({ page, purser }) => {
  purser.seal("s", { prompt: "greet everyone" });
  const policy =
    "ask:\n  - id: greeting\n    pattern: '^echo hello'\n    reason: greetings need leave\n    examples: ['echo hello']\n";
  writeFileSync(join(purser.home, ".purser", "policy.yaml"), policy);
  await purser.serve();
  await purser.open(page, "session/bot/s");
  await expect(seal(page)).toContainText("Verified");

  const first = { session: "s", call_id: "1", arguments: { command: "echo hello world" } };
  expect((await purser.decide(first)).run).toBe(false);
  await expect(page.locator(".call.waiting")).toContainText("greetings need leave");
  await expectAccessible(page);
  await page.getByLabel("Note").fill("this once");
  await button(page, "Approve once").click();
  await expect(page.locator(".step").last()).toHaveText(/Approved by \S+\s*this once/);
  expect((await purser.decide(first)).run).toBe(true);

  const second = { session: "s", call_id: "2", arguments: { command: "echo hello again" } };
  await purser.decide(second);
  await page.getByRole("link", { name: "1 held" }).click();
  await expect(page.locator(".hold")).toContainText("echo hello again");
  await expectAccessible(page);

  const viewer = JSON.parse(purser.run(["token", "create", "--json", "--role", "viewer", "reader"])).token;
  await purser.open(page, "held", viewer);
  await expect(page.locator(".hold")).toContainText("may only read");
  await purser.open(page, "held");
  await button(page, "Reject").click();
  await expect(page.locator("h1")).toHaveText("No call is waiting");
  expect((await purser.decide(second)).run).toBe(false);
  await page.goto(`${purser.url}/#/session/bot/s`);
  await expect(page.locator(".call").last()).toContainText("Rejected by");
});

test("watch a live turn, through a new key, an erasure and a lost server", async ({ page, purser }) => {
  const token = JSON.parse(purser.run(["token", "create", "--json", "--role", "viewer", "reader"])).token;
  await purser.serve();
  await purser.open(page, "", token);
  await expect(page.locator("h1")).toHaveText("The ledger is empty");
  purser.seal("s", { prompt: "run the tests" }, { key: "c", tool: "shell", summary: "make test" });
  await page.getByRole("link", { name: "run the tests" }).click();
  await expect(page.locator(".call")).toContainText("no result");

  purser.seal("other", { prompt: "in between" });
  purser.run(["keys", "rotate"]);
  purser.seal("s", { key: "c", tool: "shell", result: "2 failed", success: false }, { response: "a private remark" });
  await expect(page.locator(".call")).toContainText("make testfailed");
  await expect(seal(page)).toContainText("Verified in this browser 4 capsules");

  purser.run(["erase", "s", "--seq", "3", "--reason", "it was private", "--yes"]);
  await expect(page.locator(".absence")).toContainText(/A reply was erased by .*it was private/);
  await expect(page.locator("main")).not.toContainText("a private remark");
  await expect(seal(page)).toContainText("Verified in this browser");

  await purser.stop();
  await expect(page.getByRole("alert")).toContainText("The server does not answer");
  await expect(page.locator(".call")).toBeVisible();
  await expectAccessible(page);
  purser.seal("s", { response: "sealed while it was away" });
  await purser.serve();
  await expect(page.getByText("sealed while it was away")).toBeVisible();
  await expect(page.getByRole("alert")).toHaveCount(0);
  await expect(seal(page)).toContainText("Verified in this browser 5 capsules");

  await purser.open(page, "", "wrong");
  await page.getByLabel("Token").fill(token);
  await page.keyboard.press("Enter");
  await expect(page.locator("a.row")).toHaveCount(2);
});
