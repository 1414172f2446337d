// A real purser in a throwaway home, and a page that may neither fail nor reach out.
import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { fileURLToPath } from "node:url";
import AxeBuilder from "@axe-core/playwright";
import { test as base, expect, type Locator, type Page } from "@playwright/test";

export const root = (...parts: string[]): string => join(fileURLToPath(new URL("../..", import.meta.url)), ...parts);

const binary = process.env.PURSER_TEST_BINARY ?? "PURSER_TEST_BINARY is not set: run go test ./test -run Explorer";
const booth = process.env.PURSER_TEST_BOOTH ?? "PURSER_TEST_BOOTH is not set: run go test ./test -run Explorer";

export class Purser {
  readonly home = mkdtempSync(join(tmpdir(), "purser-"));
  readonly env: Record<string, string> = { HOME: this.home, USER: "dev", PATH: "/usr/bin:/bin" };
  url = "";
  token = "";
  private server?: ChildProcess;

  run(args: string[], input = ""): string {
    return execFileSync(binary, args, { cwd: this.home, env: this.env, input, encoding: "utf8", stdio: "pipe" });
  }

  /** Seals specs in a session of the agent "bot". One with no key gets a new one. */
  seal(session: string, ...specs: object[]): void {
    const lines = specs.map((spec) => JSON.stringify({ key: crypto.randomUUID(), ...spec }));
    this.run(["seal", "--agent", "bot", "--session", session], lines.join("\n"));
  }

  sql(statement: string): void {
    execFileSync("sqlite3", [join(this.home, ".purser", "ledger.db"), statement]);
  }

  /** Starts the server, on the port that it had before, if any. */
  async serve(...flags: string[]): Promise<void> {
    const args = ["serve", "--json", "--listen", this.url ? new URL(this.url).port : "0", ...flags];
    this.server = spawn(binary, args, { cwd: this.home, env: this.env, stdio: ["ignore", "pipe", "ignore"] });
    const [line] = await once(createInterface(this.server.stdout as Readable), "line");
    ({ url: this.url, token: this.token } = JSON.parse(line));
  }

  /** Starts test/booth in place of the server. It returns the addresses of its controls and the stand-in's. */
  async talk(...flags: string[]): Promise<{ control: string; service: string }> {
    const args = ["--home", join(this.home, ".purser"), ...flags];
    this.server = spawn(booth, args, { cwd: this.home, env: this.env, stdio: ["pipe", "pipe", "inherit"] });
    const [line] = await once(createInterface(this.server.stdout as Readable), "line");
    ({ url: this.url, token: this.token } = JSON.parse(line));
    return JSON.parse(line);
  }

  async open(page: Page, view = "", token = this.token): Promise<void> {
    await page.goto(`${this.url}/#token=${token || this.token}`);
    await expect(page).toHaveURL(`${this.url}/#/`);
    if (view) await page.goto(`${this.url}/#/${view}`);
  }

  /** Asks the gate about a call, which is never run. */
  async decide(question: object): Promise<{ run: boolean; hold: string; message: string }> {
    const headers = { Authorization: `Bearer ${this.token}`, "Content-Type": "application/json" };
    const body = JSON.stringify({ agent: "bot", cwd: "/work/shop", tool: "shell", class: "shell", ...question });
    return (await fetch(`${this.url}/v1/decisions`, { method: "POST", headers, body })).json();
  }

  async stop(): Promise<void> {
    if (this.server?.kill("SIGKILL")) await once(this.server, "exit");
    this.server = undefined;
  }

  async remove(): Promise<void> {
    await this.stop();
    rmSync(this.home, { recursive: true });
  }
}

export const test = base.extend<{ purser: Purser }>({
  purser: async ({ context }, use) => {
    const purser = new Purser();
    const faults: string[] = [];
    context.on("weberror", (fault) => faults.push(fault.error().message));
    context.on("console", (message) => /Content Security|Trusted/.test(message.text()) && faults.push(message.text()));
    context.on("request", (request) => {
      const url = request.url();
      const ours = purser.url && url.replace("//purser.test:", "//127.0.0.1:").startsWith(purser.url);
      if (!ours && !/^(blob|data|file):/.test(url)) faults.push(url);
    });
    await use(purser);
    await purser.remove();
    expect(faults).toEqual([]);
  },
});

export const seal = (page: Page): Locator => page.locator(".seal-line");

export const button = (page: Page, name: string | RegExp): Locator => page.getByRole("button", { name }).first();

/** Checks the page as it is with axe, in light and in dark. */
export async function expectAccessible(page: Page): Promise<void> {
  const light = await new AxeBuilder({ page }).setLegacyMode().analyze();
  await page.emulateMedia({ colorScheme: "dark" });
  const dark = await new AxeBuilder({ page }).setLegacyMode().withRules("color-contrast").analyze();
  await page.emulateMedia({ colorScheme: "light" });
  const serious = [...light.violations, ...dark.violations].filter(
    ({ impact }) => impact === "serious" || impact === "critical",
  );
  expect(serious.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`))).toEqual(
    [],
  );
}
