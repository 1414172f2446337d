import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, type Locator, type Page } from "@playwright/test";
import { tap, writeSpeech } from "./microphone";
import { test as base, expectAccessible, type Purser, seal } from "./purser";

const test = base.extend({
  launchOptions: [
    async ({ launchOptions }, use, { project, workerIndex }) => {
      const wav = join(project.outputDir, `speech-${workerIndex}.wav`);
      mkdirSync(dirname(wav), { recursive: true });
      writeSpeech(wav);
      const args = [
        "--use-fake-device-for-media-stream",
        `--use-file-for-fake-audio-capture=${wav}`,
        "--deny-permission-prompts",
        "--host-resolver-rules=MAP purser.test 127.0.0.1",
      ];
      await use({ ...launchOptions, args });
    },
    { scope: "worker" },
  ],
});

interface Log {
  starts: unknown[];
  faults: string[] | null;
  audio_ms: number;
  sound_ms: number;
  closed: number;
  muted: boolean;
}

/** Opens the page on an agent that is at work. */
async function open(purser: Purser, page: Page, ...flags: string[]) {
  purser.seal("s", { prompt: "Make the checkout test pass" }, { tool: "shell", summary: "make test", result: "ok" });
  const policy = "ask: [{id: greeting, pattern: '^echo hello', reason: greetings need leave}]";
  writeFileSync(join(purser.home, ".purser", "policy.yaml"), policy);
  const { control, service } = await purser.talk(...flags);
  const post = (url: string, body = {}) => fetch(url, { method: "POST", body: JSON.stringify(body) });
  const booth = {
    observe: (record: object) => post(`${control}/observe`, record),
    sockets: (state: string) => post(`${control}/sockets?state=${state}`),
    delivered: async (): Promise<string[]> => (await fetch(`${control}/delivered`)).json(),
    say: (text: string, delegate = false) => post(`${service}/control/say`, { text, delegate }),
    drop: () => post(`${service}/control/drop`),
    log: async (): Promise<Log> => (await fetch(`${service}/control/log`)).json(),
  };
  await booth.observe({ Session: "s", State: "working" });
  await page.goto(`${purser.url}/#token=${purser.token}`);
  await expect(panel(page)).toContainText("Working");
  return booth;
}

const panel = (page: Page): Locator => page.getByRole("complementary", { name: "Talk to Bot" });
const press = (page: Page, name: string) => panel(page).getByRole("button", { name, exact: true }).click();
const alert = (page: Page): Locator => panel(page).getByRole("alert");
const requests = (page: Page): Locator => panel(page).getByRole("listitem");
const box = (page: Page): Locator => page.getByRole("textbox", { name: "Request" });

async function type(page: Page, text: string): Promise<void> {
  await box(page).fill(text);
  await page.keyboard.press("Enter");
}

async function call(page: Page, name = "Start the call"): Promise<void> {
  await page.context().grantPermissions(["microphone"]);
  await press(page, name);
  await expect(panel(page)).toContainText("Listening");
}

test("make a whole call", async ({ page, purser }) => {
  test.slow();
  const errors: string[] = [];
  page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
  const tapped = await tap(page);
  const booth = await open(purser, page);
  await expect(seal(page)).toContainText("Verified");
  await expect(panel(page)).toContainText("$0.00 of $5.00 today");
  await call(page);
  expect((await tapped()).microphone?.echoCancellation).toBe(true);
  await expect.poll(async () => (await booth.log()).sound_ms).toBeGreaterThan(300);
  await page.waitForFunction(() => (document.querySelector("meter")?.value ?? 0) > 30);
  expect((await tapped()).pitches).toEqual([]);

  // The stand-in transcribes only when it gets sound, and answers with a tone of 330 Hz.
  await booth.say("Run the <b>linter</b> too.", true);
  await expect(page.getByLabel("Captions")).toContainText(
    /You: Run the <b>linter<\/b> too\.\s*Voice: The request was sent/,
  );
  await expect(requests(page)).toHaveText([/Run the <b>linter<\/b> too\.\s*received/]);
  await expect.poll(async () => (await tapped()).pitches.some((pitch) => Math.abs(pitch - 330) < 8)).toBe(true);
  await expect(page.locator(".prompt").last()).toContainText(/Said aloud.*Run the <b>linter<\/b> too/);

  await booth.say("Hmm, let me think.");
  await expect(page.getByLabel("Your words")).toHaveText("Hmm, let me think.");
  await press(page, "Discard");
  await booth.say("Use tabs.");
  await expect(page.getByLabel("Your words")).toHaveText("Use tabs.");
  await press(page, "Send to the agent");
  await page.keyboard.press("t");
  await expect(box(page)).toBeFocused();
  await page.keyboard.type("Keep this one in doubt");
  await page.keyboard.press("Enter");
  await expect(requests(page).nth(2)).toContainText(/not sent again.*uncertain/);

  const first = { session: "s", call_id: "1", arguments: { command: "echo hello world" } };
  expect((await purser.decide(first)).run).toBe(false);
  await expect(panel(page).locator(".hold")).toContainText(/greetings need leave.*echo hello world/);
  await expect(page.locator(".call.waiting .answer")).toBeInViewport({ ratio: 1 });
  await expectAccessible(page);
  await press(page, "Approve once");
  await expect(requests(page).nth(3)).toContainText("Approved: echo hello world");
  expect((await purser.decide(first)).run).toBe(true);

  const second = { session: "s", call_id: "2", arguments: { command: "echo hello again" } };
  expect((await purser.decide(second)).run).toBe(false);
  const word = await page.locator(".word strong").innerText();
  await booth.say(`Approve, ${word}.`);
  await expect(requests(page).nth(4)).toContainText("Approved: echo hello again");
  expect((await purser.decide(second)).run).toBe(true);
  await expect(page.locator("main")).toContainText(`said aloud: "Approve, ${word}."`);
  expect(JSON.stringify(await booth.log())).not.toContain(word);

  await box(page).press("Escape");
  await page.keyboard.press("m");
  await expect.poll(async () => (await booth.log()).muted).toBe(true);
  const before = await booth.log();
  await booth.observe({ State: "turn_finished" });
  await expect(panel(page)).toContainText("Turn finished");
  await expect(page.getByLabel("Captions")).toContainText("has finished its turn");
  await expect(page.getByLabel("Microphone level")).toHaveJSProperty("value", 0);

  // Audio goes on while the page's own thread is stuck. What is billed is what was sent.
  await page.evaluate((token) => {
    const billed = (): number => {
      const request = new XMLHttpRequest();
      request.open("GET", "v1/talk", false);
      request.setRequestHeader("Authorization", `Bearer ${token}`);
      request.send();
      return JSON.parse(request.responseText).call.seconds;
    };
    for (const [goal, deadline] = [billed() + 2, Date.now() + 30_000]; billed() < goal; ) {
      if (Date.now() > deadline) throw new Error("no audio was sent");
    }
  }, purser.token);
  expect((await booth.log()).sound_ms).toBe(before.sound_ms);
  await press(page, "Unmute");
  await expect.poll(async () => (await booth.log()).sound_ms).toBeGreaterThan(before.sound_ms);

  await press(page, "End the call");
  await expect.poll(booth.log).toMatchObject({ closed: 1, faults: null });
  // A wrong rate would give far more or less audio than the call lasted.
  const share = (await booth.log()).audio_ms / 1000 / (await tapped()).clock;
  expect(share).toBeGreaterThan(0.7);
  expect(share).toBeLessThan(1.01);
  await expect(panel(page).getByRole("button", { name: "Start the call" })).toBeFocused();
  await expect(panel(page)).toContainText(/No call\d:\d\d\$0\.(?!00)\d\d of \$5\.00 today/);
  expect((await tapped()).microphone?.state).toBe("ended");
  expect((await booth.delivered()).map((text) => text.split("\n").at(-1))).toEqual([
    "User: Run the <b>linter</b> too.",
    "User: Use tabs.",
    "Keep this one in doubt",
    expect.stringContaining("has approved"),
    expect.stringContaining("has approved"),
  ]);
  expect(errors).toEqual([]);
});

test("a dropped socket loses no request and doubles none, and the call goes on", async ({ page, context, purser }) => {
  const booth = await open(purser, page);
  await call(page);
  await press(page, "Mute");
  await booth.sockets("unanswered");
  await type(page, "one, which arrived");
  await expect.poll(booth.delivered).toHaveLength(1);
  await booth.sockets("down");
  await expect(alert(page)).toContainText("purser does not answer");
  await type(page, "two, which did not");
  await expect(requests(page)).toHaveText([/one.*waiting/, /two.*waiting/]);
  await booth.sockets("up");
  await expect(requests(page)).toHaveText([/one.*received/, /two.*received/]);
  await expect(panel(page)).toContainText("Muted, and still billed");
  await expect.poll(booth.log).toMatchObject({ starts: [{}, {}], muted: true });

  await booth.drop();
  await expect.poll(async () => (await booth.log()).starts).toHaveLength(3);
  const other = await context.newPage();
  await other.goto(purser.url);
  await call(other, "Move the call here");
  await expect(panel(page)).toContainText("On another page");
  await other.close();
  await expect(alert(page)).toContainText("The page that held the call was closed");

  await booth.sockets("unanswered");
  await type(page, "three, across a reload");
  await box(page).fill("a draft");
  await page.reload();
  await expect(requests(page)).toHaveText([/one/, /two/, /three.*received/]);
  await expect(box(page)).toHaveValue("a draft");
  expect(await booth.delivered()).toEqual(["one, which arrived", "two, which did not", "three, across a reload"]);

  // Another run would not know the request's id.
  await page.evaluate(() =>
    sessionStorage.setItem("purser.talk.typed", '{"all":[{"id":"1","text":"four","run":"old"}]}'),
  );
  await page.reload();
  await expect(alert(page)).toContainText("back in the box");
  await expect(box(page)).toHaveValue("four\n\na draft");
  expect(await booth.delivered()).toHaveLength(3);
});

test("each reason for no call has a plain message, on a phone too", async ({ page, context, purser }) => {
  await page.setViewportSize({ width: 360, height: 700 });
  const tapped = await tap(page);
  const booth = await open(purser, page, "--key", "");
  await expect(alert(page)).toContainText("There is no OPENAI_API_KEY");
  await press(page, "Start the call");
  await expect(alert(page)).toContainText("may not use the microphone");
  await context.grantPermissions(["microphone"]);
  await press(page, "Start the call");
  await expect.poll(async () => (await tapped()).microphone?.state).toBe("ended");
  await expect(alert(page)).toContainText("There is no OPENAI_API_KEY");
  await page.evaluate(() => {
    const ask = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
    navigator.mediaDevices.getUserMedia = () => ask({ audio: { deviceId: { exact: "none" } } });
  });
  await press(page, "Start the call");
  await expect(alert(page)).toContainText("No microphone was found");
  await type(page, "é".repeat(50_001));
  await expect(alert(page)).toContainText("100,000 bytes at most");

  await page.goto(`${purser.url.replace("127.0.0.1", "purser.test")}/#token=${purser.token}`);
  await press(page, "Start the call");
  await expect(alert(page)).toContainText("only to a page on localhost or HTTPS");
  await type(page, `${"x".repeat(80)} \u202e`);
  await expect(requests(page)).toHaveText([/x ‹U\+202E›\s*received/]);
  expect(await booth.delivered()).toHaveLength(1);
  await purser.decide({ session: "s", call_id: "1", arguments: { command: "echo hello world" } });
  await expect(panel(page)).toContainText("Waits for approval");
  await expectAccessible(page);
  expect(await panel(page).evaluate((element) => element.scrollWidth)).toBe(360);
  await panel(page).getByRole("link", { name: "Session" }).click();
  await expect(seal(page)).toBeVisible();
  expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(360);
  await page.getByRole("button", { name: "Talk" }).click();
  await press(page, "Reject");
  await expect(panel(page).locator(".hold")).toHaveCount(0);
});

test("a server with no agent shows no call, and logs no error", async ({ page, purser }) => {
  const errors: string[] = [];
  page.on("console", (message) => errors.push(message.text()));
  await purser.serve();
  await purser.open(page);
  await expect(page.locator(".live")).toBeVisible();
  await expect(page.locator(".talk, .talk-button")).toHaveCount(0);
  expect(errors).toEqual([]);
});
