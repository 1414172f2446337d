// Opens the page that test/story_test.go has exported, from disk, and prints what it shows as JSON.
//
//   node story.ts CHROMIUM PAGE [SCREENSHOT]
import { pathToFileURL } from "node:url";
import { chromium } from "@playwright/test";

const [executablePath, file = "", screenshot] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath });
const page = await browser.newPage({ viewport: { width: 1280, height: 1200 }, offline: true });
page.setDefaultTimeout(60_000);
await page.goto(pathToFileURL(file).href);
await page.locator(".seal:not(.is-busy)").waitFor();
await page
  .getByRole("button", { name: /^Action/ })
  .last()
  .click();
await page.locator(".trail li").first().waitFor();
const texts = async (selector: string): Promise<string[]> =>
  (await page.locator(selector).allInnerTexts()).map((text) => text.replace(/\s+/g, " "));
const shown = { seal: await texts(".seal-line"), events: await texts(".event"), trail: await texts(".trail li a") };
if (screenshot) await page.screenshot({ path: screenshot });
await browser.close();
console.log(JSON.stringify(shown));
