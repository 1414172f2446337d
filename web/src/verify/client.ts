import type { Methods } from "./worker";
import VerifierWorker from "./worker?worker&inline";

/** A verifier in a worker of its own. It takes one call at a time. */
export class Verifier {
  onProgress?: (share: number) => void;
  private worker = new VerifierWorker();

  call<M extends keyof Methods>(method: M, ...args: Parameters<Methods[M]>): Promise<Awaited<ReturnType<Methods[M]>>> {
    return new Promise((resolve, reject) => {
      this.worker.onerror = () => reject(new Error("the verifier could not run in this browser"));
      this.worker.onmessage = ({ data }) => {
        if ("progress" in data) this.onProgress?.(data.progress);
        else if ("error" in data) reject(new Error(`the verifier failed: ${data.error}`));
        else resolve(data.result);
      };
      this.worker.postMessage({ method, args });
    });
  }

  /** Ends the worker. A call in progress is never answered. */
  close(): void {
    this.worker.terminate();
  }
}
