import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, type Page } from "@playwright/test";
import { zipSync } from "fflate";
import { button, expectAccessible, type Purser, root, seal, test } from "./purser";

function sealPayments(purser: Purser, session: string): void {
  purser.seal(session, { prompt: "pay the bills" }, ...[1, 2, 3, 4].map((n) => ({ response: `paid ${n}0 euros` })));
}

async function drop(page: Page, name: string, bytes: Uint8Array): Promise<void> {
  await page.locator(".brand").waitFor();
  await page.evaluate(
    ([name, base64]) => {
      const dataTransfer = new DataTransfer();
      dataTransfer.items.add(new File([Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0))], name));
      dispatchEvent(new DragEvent("drop", { dataTransfer }));
    },
    [name, Buffer.from(bytes).toString("base64")] as const,
  );
}

function filesIn(dir: string): Record<string, Uint8Array> {
  const names = readdirSync(dir, { recursive: true, encoding: "utf8" }).filter((name) => name.endsWith(".json"));
  return Object.fromEntries(names.map((name) => [name, readFileSync(join(dir, name))]));
}

test("find what was changed in the ledger, where purser verify does", async ({ page, purser }) => {
  const changes = {
    edited: "UPDATE capsules SET canonical = replace(canonical, '20 euros', '99 euros') WHERE sequence = 2",
    emptied: "UPDATE capsules SET canonical = NULL WHERE sequence = 3",
    deleted: "DELETE FROM capsules WHERE sequence = 1",
    cut: "DELETE FROM capsules WHERE sequence = 4",
  };
  for (const session of Object.keys(changes)) sealPayments(purser, session);
  await purser.serve();
  await purser.open(page);
  for (const [session, change] of Object.entries(changes)) {
    purser.sql(`${change} AND chain = (SELECT id FROM chains WHERE session = '${session}')`);
    const at = /sequence = (\d)/.exec(change)?.[1];
    await page.goto(`${purser.url}/#/session/bot/${session}`);
    await expect(seal(page)).toContainText(`Broken at capsule ${at}`);
    expect(() => purser.run(["verify", session])).toThrow(
      expect.objectContaining({ stdout: expect.stringContaining(`capsule ${at}:`) }),
    );
    await expect(page.locator("main")).not.toContainText("99 euros");
  }
  await page.goto(`${purser.url}/#/session/bot/edited/2?capsule`);
  await expect(page.locator(".current")).toContainText("Capsule 2 is broken. The content does not match its hash.");
  await expectAccessible(page);
  await button(page, "not verified").click();
  await expect(page.getByRole("complementary")).toContainText("99 euros");
});

test("a sound chain fails if the log does not have it", async ({ page, purser }) => {
  sealPayments(purser, "s");
  sealPayments(purser, "other");
  await purser.serve();
  purser.sql("UPDATE capsules SET hash = lower(hex(randomblob(32))) WHERE leaf = 7");
  await purser.open(page, "session/bot/s");
  await expect(seal(page)).toContainText(/Broken.*signed checkpoint/);
});

test("the exported file verifies from disk: pin a key, and try tampering", async ({ page, purser }) => {
  sealPayments(purser, "a");
  sealPayments(purser, "b");
  purser.run(["export", "--format", "html", "--out", "record.html"]);
  await page.goto(pathToFileURL(join(purser.home, "record.html")).href);
  await expect(seal(page)).toContainText("Verified in this browser 10 capsules in 2 sessions");
  await page.getByRole("searchbox").fill('"30 EUROS"');
  await expect(page.locator("mark")).toHaveText(["30 euros", "30 euros"]);
  await page.locator("a.hit").first().click();
  await expect(seal(page)).toContainText("Verified in this browser 5 capsules");

  await button(page, "Try tampering").click();
  await expect(seal(page)).toContainText("Your copy is broken at capsule 3 The content");
  await button(page, /^Key /).click();
  await button(page, "Forge its signature").click();
  await expect(seal(page)).toContainText("at capsule 3 The signature");
  await button(page, "Remove it").click();
  await expect(seal(page)).toContainText("at capsule 3 It is missing");
  await button(page, "Undo tampering").click();
  await expect(seal(page)).toContainText("Verified in this browser");

  await page.getByLabel("The key to pin").fill("ab".repeat(32));
  await page.keyboard.press("Enter");
  await expect(seal(page)).toContainText("not signed with the pinned key");
  // The reader is in the field before the session has been verified anew, and keeps the focus.
  await button(page, "Unpin").evaluate(async (unpin: HTMLElement) => {
    unpin.click();
    await new Promise((resolve) => setTimeout(resolve));
    document.querySelector<HTMLElement>("form.pin input")?.focus();
  });
  await expect(seal(page)).toContainText("Verified in this browser");
  await expect(page.getByLabel("The key to pin")).toBeFocused();
  await page.getByLabel("The key to pin").fill(purser.run(["keys", "public"]));
  await page.keyboard.press("Enter");
  await expect(seal(page)).toContainText(/Verified in this browser.*, pinned/);
  await page.reload();
  await expect(seal(page)).toContainText(/Verified in this browser.*, pinned/);
});

test("dropped files: a page that lies, a folder, rubbish, and the published vectors", async ({ page, purser }) => {
  sealPayments(purser, "s");
  purser.run(["export", "--format", "html", "--out", "record.html"]);
  purser.run(["export", "--out", "folder"]);
  await purser.serve();
  await purser.open(page);
  const lying = readFileSync(join(purser.home, "record.html"), "utf8").replace(
    '<div id="app">',
    "<script>document.title='ran'</script>paid nothing",
  );
  await drop(page, "record.html", Buffer.from(lying));
  await expect(button(page, "record.html")).toBeVisible();
  await expect(seal(page)).toContainText("Verified in this browser 5 capsules");
  await expect(page.locator("main")).not.toContainText("paid nothing");

  await drop(page, "notes.txt", Buffer.from("milk, eggs"));
  await expect(page.getByRole("dialog")).toContainText("it is no bundle");
  await expectAccessible(page);
  await page.getByLabel("Choose a folder").setInputFiles(join(purser.home, "folder"));
  await expect(button(page, /^folder/)).toBeVisible();
  await expect(seal(page)).toContainText("Verified in this browser 5 capsules");

  // Those that need a key or a checkpoint from elsewhere are left to the test that runs all of them in Node.
  const vectors = JSON.parse(readFileSync(root("test", "vectors", "vectors.json"), "utf8"));
  for (const [i, vector] of vectors.entries()) {
    if (vector.checkpoint || vector.name === "another key pinned") continue;
    const files = filesIn(root("test", "vectors", vector.bundle));
    for (const [name, text] of Object.entries<string | null>(vector.replace)) {
      if (text === null) delete files[name];
      else files[name] = Buffer.from(text);
    }
    await drop(page, `${i}.zip`, zipSync(files));
    await expect(button(page, `${i}.zip`).or(page.getByRole("dialog"))).toBeVisible();
    const want = {
      valid: /Verified in this browser/,
      invalid: /Broken/,
      newer: /newer purser/,
      unreadable: /cannot be|Not verified/,
    };
    const shown = (await page.getByRole("dialog").isVisible())
      ? page.getByRole("alert")
      : seal(page).or(page.locator(".notice"));
    await expect(shown, vector.name).toContainText(want[vector.verdict as keyof typeof want]);
    if (vector.place?.sequence) await expect(shown, vector.name).toContainText(`capsule ${vector.place.sequence}`);
    await page.keyboard.press("Escape");
  }
});

test("agent-capsule's bundle", async ({ page, purser }) => {
  const dir = root("..", "shared", "data", "agent-capsule", "bundle");
  test.skip(!existsSync(dir), "third-party data is not part of the repository");
  await purser.serve();
  await purser.open(page);
  const files = filesIn(dir);
  await drop(page, "theirs.zip", zipSync({ bundle: files }));
  await expect(seal(page)).toContainText("Verified in this browser");
  await expect(page.locator(".prompt").first()).toBeVisible();
  await expect(page.locator(".call").first()).toBeVisible();

  const name = Object.keys(files).find((file) => file.startsWith("claude-code")) ?? "";
  const chain = JSON.parse(`${files[name]}`);
  chain.capsules[2].canonical += " ";
  await drop(page, "changed.zip", zipSync({ ...files, [name]: Buffer.from(JSON.stringify(chain)) }));
  await expect(seal(page)).toContainText("Broken at capsule 2");
  await drop(page, "emptied.zip", zipSync({ ...files, "meta.json": Buffer.from('{"capsules":[]}') }));
  await expect(seal(page)).toContainText(/Broken.*own chain/);
});
