// Runs on the audio thread, which a browser does not slow down in a background tab.
import { Capture, Playback } from "./signal";
import type { Levels } from "./types";

declare const sampleRate: number;
declare class AudioWorkletProcessor {
  readonly port: MessagePort;
}
declare function registerProcessor(name: string, processor: typeof AudioWorkletProcessor): void;

const power = (samples: Float32Array): number => samples.reduce((sum, sample) => sum + sample * sample, 0);

/** Its port is given the port of each socket in turn, and gives the levels. */
class Call extends AudioWorkletProcessor {
  private socket?: MessagePort;
  private capture = new Capture(sampleRate, (frame) => this.socket?.postMessage(frame, [frame]));
  private playback = new Playback(sampleRate);
  private sums = { user: 0, voice: 0, samples: 0 };

  constructor() {
    super();
    this.port.onmessage = ({ data }: MessageEvent<MessagePort>) => {
      this.socket?.close();
      this.socket = data;
      this.socket.onmessage = (frame) => this.playback.take(frame.data);
    };
  }

  process(inputs: Float32Array[][], outputs: Float32Array[][]): boolean {
    const output = outputs[0]?.[0] as Float32Array;
    // A silent source may give no channel at all, and the call's clock must still move.
    const input = inputs[0]?.[0] ?? new Float32Array(output.length);
    this.capture.take(input);
    this.playback.fill(output);
    const { sums } = this;
    sums.user += power(input);
    sums.voice += power(output);
    sums.samples += output.length;
    if (sums.samples >= sampleRate / 15) {
      const levels: Levels = { user: Math.sqrt(sums.user / sums.samples), voice: Math.sqrt(sums.voice / sums.samples) };
      this.port.postMessage(levels);
      this.sums = { user: 0, voice: 0, samples: 0 };
    }
    return true;
  }
}

registerProcessor("call", Call);
