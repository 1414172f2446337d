// Times the real page for test/bench/page.go, and prints milliseconds as JSON.
//
//   node measure.ts CHROMIUM URL TOKEN ROUNDS SHORT LONG      the last two as agent/session
import { chromium, type Page } from "@playwright/test";

const [executablePath, url, token = "", rounds, ...sessions] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath });

/** Opens a session with nothing cached, and returns when its first event has been painted. */
async function open(session: string): Promise<[Page, number]> {
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
  await page.addInitScript((token) => {
    sessionStorage.setItem("purser.token", token);
    const painted = new Promise<number>((done) => {
      const observer = new MutationObserver(() => {
        if (!document.querySelector(".event")) return;
        observer.disconnect();
        requestAnimationFrame(() => setTimeout(() => done(performance.now())));
      });
      observer.observe(document, { childList: true, subtree: true });
    });
    Object.assign(window, { painted });
  }, token);
  await page.goto(`${url}/#/session/${session}`);
  return [page, await page.evaluate<number>("painted")];
}

const paints: number[][] = sessions.map(() => []);
for (let round = 0; round < Number(rounds); round++) {
  for (const i of round % 2 ? [1, 0] : [0, 1]) {
    const [page, took] = await open(sessions[i] ?? "");
    paints[i]?.push(took);
    await page.close();
  }
}

const [page] = await open(sessions[1] ?? "");
const scrolling = await page.evaluate(async () => {
  const scroll = async (goOn: (frames: number) => boolean): Promise<number[]> => {
    const frames: number[] = [];
    for (let last = performance.now(); goOn(frames.length); last = performance.now()) {
      scrollBy(0, 40);
      await new Promise(requestAnimationFrame);
      frames.push(performance.now() - last);
    }
    return frames;
  };
  const frames = await scroll(() => document.querySelector(".seal.is-busy") !== null);
  const [verified, scrolled] = [performance.now(), scrollY];
  const verdict = document.querySelector(".seal-line p")?.textContent;
  return { frames, verified, scrolled, verdict, afterwards: await scroll((frames) => frames < 300) };
});
await browser.close();
console.log(JSON.stringify({ paints, ...scrolling }));
