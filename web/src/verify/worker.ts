// The verifier's thread. It gets bytes, answers with verdicts, and has no other contact.
import { type Summary, summarise } from "../model/summary";
import { type Verdict, verifyBundle } from "./bundle";
import type { Files } from "./files";
import { SessionCheck } from "./session";

class Methods extends SessionCheck {
  /** Verifies a bundle, and sums up each session from the capsules that passed. */
  async bundle(files: Files, key: string): Promise<{ verdict: Verdict; summaries: Summary[] }> {
    const summaries: Summary[] = [];
    const verdict = await verifyBundle(files, {
      key,
      onSession: (name, checked, fault, of) => {
        summaries.push(summarise(name, checked, fault));
        postMessage({ progress: summaries.length / of });
      },
    });
    return { verdict, summaries };
  }
}

export type { Methods };

const methods = new Methods();

self.onmessage = async ({ data }: MessageEvent<{ method: keyof Methods; args: unknown[] }>): Promise<void> => {
  try {
    postMessage({ result: await Reflect.apply(methods[data.method], methods, data.args) });
  } catch (error) {
    postMessage({ error: String(error) });
  }
};
