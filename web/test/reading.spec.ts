import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect } from "@playwright/test";
import { button, expectAccessible, root, seal, test } from "./purser";

test("browse from the overview to a capsule", async ({ page, purser }) => {
  purser.run(["record", root("examples")]);
  const sessions: { agent: string; tool_calls: number }[] = JSON.parse(purser.run(["sessions", "--json"]));
  await purser.serve();
  await purser.open(page);
  await expect(page.locator("a.row")).toHaveCount(sessions.length);
  await expect(button(page, /^Calls/)).toHaveText(`Calls ${sessions.reduce((sum, one) => sum + one.tool_calls, 0)}`);
  await expectAccessible(page);

  await page.getByLabel("Agent").selectOption("claude-code");
  await expect(page.locator("a.row")).toHaveCount(sessions.filter((one) => one.agent === "claude-code").length);
  await page.locator("button.bar").first().click();
  await expect(page).toHaveURL(/agent=claude-code&time=\d{4}-/);
  await page.locator('a.row[href*="a11ca824"]').click();
  await expect(seal(page)).toContainText("Verified in this browser");
  await page
    .locator(".call", { has: page.locator(".tally .bad") })
    .first()
    .getByRole("button")
    .click();
  await expect(page.locator(".diff del").first()).toBeVisible();
  await expect(page.locator(".diff ins").first()).toBeVisible();

  await page.keyboard.press("c");
  const capsule = page.getByRole("complementary");
  await expect(capsule.locator("h3")).toContainText([
    "trigger",
    "context",
    "reasoning",
    "authority",
    "execution",
    "outcome",
    "seal",
  ]);
  await button(page, /^Key /).click();
  await expectAccessible(page);
  await capsule.locator("dt:text('Its prompt') + dd a").click();
  await expect(capsule.locator("h2")).toContainText("prompt");

  // A link works in a new tab, which gets its token from this one.
  const other = await page.context().newPage();
  await other.goto(page.url());
  await expect(other.getByRole("complementary").locator("h2")).toContainText("prompt");
  await other.keyboard.press("Escape");
  await expect(other.getByRole("complementary")).toHaveCount(0);
});

test("every example reads as the terminal counts it, on a phone too", async ({ page, purser }) => {
  purser.run(["record", root("examples")]);
  await purser.serve();
  await page.setViewportSize({ width: 360, height: 740 });
  await purser.open(page);
  for (const { agent, session, tool_calls, capsules } of JSON.parse(purser.run(["sessions", "--json"]))) {
    await page.goto(`${purser.url}/#/session/${agent}/${session}`);
    await expect(page).toHaveTitle(/purser/);
    await expect(seal(page)).toContainText(`Verified in this browser ${capsules} capsule`);
    await expect(page.locator(".tools .facts")).toContainText(new RegExp(`^${tool_calls} call`));
    await button(page, "Unfold calls").click();
    expect(await page.evaluate(() => document.documentElement.scrollWidth), session).toBe(360);
  }
  await page.goto(`${purser.url}/#/session/claude-code/caaa8ba1-2fb7-4259-a9bc-207db5e75b77`);
  await expect(page.locator(".is-call + .nested .prompt")).toBeVisible();
  await expectAccessible(page);
  await button(page, /^Sub-agent/).click();
  await expect(page.locator(".nested")).toHaveCount(1);
});

test("a sub-agent stands under the call that gave its task, or says that none is known", async ({ page, purser }) => {
  const start = (task: string): object => ({
    tool: "agent",
    summary: `start ${task}`,
    arguments: { prompt: task },
    result: "ok",
  });
  const work = (agent_id: string, prompt: string): object[] => [
    { agent_id, prompt },
    { agent_id, response: `done by ${agent_id}` },
  ];
  purser.seal("s", start("count"), start("sort"), start("sort"), ...work("a", "count"), ...work("b", "sort"));
  await purser.serve();
  await purser.open(page, "session/bot/s");
  await expect(page.locator(".event")).toHaveText([
    /start count/,
    /Sub-agentaTask/,
    /done by a/,
    /start sort/,
    /start sort/,
    /unknown call/,
    /done by b/,
  ]);
});

test("search, and follow a hit deep into a long session", async ({ page, purser }) => {
  const calls = Array.from({ length: 1500 }, (_, i) => ({
    tool: "read",
    summary: `f${i}`,
    result: i === 1234 ? "設定を更新 a.b(c" : "no",
  }));
  purser.seal("long", { prompt: "tidy up" }, ...calls);
  await purser.serve();
  await purser.open(page);
  await page.locator("a.row").waitFor();
  await page.keyboard.press("/");
  await page.keyboard.insertText("更新 A.B(");
  await expect(page.locator("mark")).toHaveText(["更新", "a.b("]);
  await expectAccessible(page);
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Enter");
  await expect(seal(page)).toContainText("Verified in this browser 1,501 capsules");
  await expect(page.locator(".current .output")).toHaveText("設定を更新 a.b(c");
  await expect(page.locator(".current")).toBeInViewport();
  expect(await page.locator(".event").count()).toBeLessThan(400);
  await page.keyboard.press("j");
  await expect(page.locator(".event:focus")).toContainText("f1235");
  await page.keyboard.press("p");
  await expect(page.locator(".prompt")).toBeInViewport();
});

test("a transcript's text stays text, in the page and in the file", async ({ page, purser }) => {
  const markup = `</script><img src="a.png" onerror="document.title='ran'"><script>document.title='ran'</script><!--`;
  const markdown = `**bold** ![a cat](https://images.invalid/b.png) [click](javascript:document.title='ran')\n\n${markup}`;
  const session = "<b>a/b?c#d%";
  purser.seal(
    session,
    { prompt: markup },
    { response: markdown },
    {
      tool: markup,
      summary: "echo \u202egnp.exe",
      arguments: { [markup]: markup, constructor: 1 },
      result: `${"0123456789".repeat(19_999)}THE END`,
    },
    { response: `${"> ".repeat(5000)}deep` },
    { response: "*a _b [c".repeat(2000) },
  );
  purser.run(
    ["seal", "--agent", "bot", "--session", session],
    '{"key":"n","tool":"pay","arguments":{"to":12345678901234567891}}',
  );
  purser.run(["export", "--format", "html", "--out", "page.html"]);
  await purser.serve();
  await purser.open(page);
  await page.locator("a.row").click();
  for (const address of [page.url(), pathToFileURL(join(purser.home, "page.html")).href]) {
    await page.goto(address);
    await expect(seal(page)).toContainText("Verified in this browser 6 capsules");
    await expect(button(page, /pay/)).toContainText("to: 12345678901234567891");
    await expect(page.locator(".prompt .verbatim")).toHaveText(markup);
    await expect(page.locator(".markdown strong")).toHaveText("bold");
    await expect(page.locator(".markdown a")).toHaveText("[image: a cat]");
    await button(page, "echo ‹U+202E›gnp.exe").click();
    await expect(page.locator(".output")).not.toContainText("THE END");
    await button(page, "Show all 199,997 characters").click();
    await expect(page.locator(".output")).toContainText("THE END");
    await expect(page.locator("main img, main script")).toHaveCount(0);
    expect(await page.title()).not.toBe("ran");
  }
  // Were any to become markup, the policy would refuse it.
  const probe = await (await page.context().browser()?.newContext())?.newPage();
  await probe?.goto(page.url());
  await expect(probe?.evaluate(() => document.body.insertAdjacentHTML("beforeend", "<i>"))).rejects.toThrow(
    /TrustedHTML/,
  );
  await probe?.context().close();
});

test("serve --open leads a browser to the page, and keeps the token off the command line", async ({ page, purser }) => {
  const [browser, opened] = [join(purser.home, "browser"), join(purser.home, "opened")];
  writeFileSync(browser, `#!/bin/sh\nprintf %s "$*" >${opened}.new && mv ${opened}.new ${opened}\n`, { mode: 0o755 });
  purser.env.BROWSER = browser;
  await purser.serve("--open");
  await expect.poll(() => existsSync(opened)).toBe(true);
  expect(readFileSync(opened, "utf8")).not.toContain(purser.token);
  await page.goto(pathToFileURL(readFileSync(opened, "utf8")).href, { waitUntil: "commit" });
  await expect(page.locator("h1")).toHaveText("The ledger is empty");
  await expect(page).toHaveURL(`${purser.url}/#/`);
  await expectAccessible(page);
});
