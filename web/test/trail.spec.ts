import { expect } from "@playwright/test";
import { expectAccessible, test } from "./purser";

test("unfold an action's tree, with a child from another session", async ({ page, purser }) => {
  const seal = (...args: string[]): string => purser.run(["action", "seal", ...args]).trim();
  const attempt = seal("--action", "<b>write_po", "--developer", "po-agent@v1");
  const confirmed = seal("--confirms", attempt, "--output", '"booked"');
  seal("--confirms", confirmed, "--effect", "reverted", "--session", "other");
  await purser.serve();
  await purser.open(page, "session/actions/local");
  await page.getByRole("button", { name: "write_po: confirmed" }).click();
  await expect(page.locator(".trail li")).toHaveText([
    /^<b>write_po: executed, unconfirmed\w{12}$/,
    /^<b>write_po: confirmedconfirms\w{12}$/,
    /^<b>write_po: reverted.*as the server lists it$/,
  ]);
  await expectAccessible(page);
});
