// A WAV file for Chromium to take as its microphone, and a tap on what the page plays.
import { writeFileSync } from "node:fs";
import type { Page } from "@playwright/test";

/** Writes four seconds of babble at 44.1 kHz. Noise suppression would remove a steady tone. */
export function writeSpeech(path: string): void {
  const rate = 44_100;
  const samples = Buffer.alloc(2 * 4 * rate);
  for (let i = 0, phase = 0; i < samples.length / 2; i++) {
    const time = i / rate;
    phase += (2 * Math.PI * (150 + 40 * Math.sin(2 * Math.PI * 1.25 * time))) / rate;
    const voiced = [1, 2, 3, 4, 5, 6].reduce((sum, harmonic) => sum + Math.sin(harmonic * phase) / harmonic, 0);
    samples.writeInt16LE(Math.round(9000 * voiced * Math.sin(2 * Math.PI * 2 * time) ** 2), 2 * i);
  }
  const header = Buffer.from("RIFF....WAVEfmt ....................data....");
  const fields = {
    4: 36 + samples.length,
    16: 16,
    20: 0x10001,
    24: rate,
    28: 2 * rate,
    32: 0x100002,
    40: samples.length,
  };
  for (const [at, value] of Object.entries(fields)) header.writeUInt32LE(value, Number(at));
  writeFileSync(path, Buffer.concat([header, samples]));
}

export interface Tapped {
  /** The loudest pitch of each loud moment at the speaker, in Hz. */
  pitches: number[];
  /** The audio clock, in seconds. */
  clock: number;
  microphone?: { state: string; echoCancellation?: boolean | string };
}

/** Listens at the speaker and watches the microphone, without the page's help. */
export async function tap(page: Page): Promise<() => Promise<Tapped>> {
  await page.addInitScript(() => {
    const pitches: number[] = [];
    let context: BaseAudioContext | undefined;
    let track: MediaStreamTrack | undefined;
    const connect = AudioNode.prototype.connect as (this: AudioNode, to: AudioNode) => AudioNode;
    Object.assign(AudioNode.prototype, {
      connect(this: AudioNode, to: AudioNode) {
        if (this instanceof MediaStreamAudioSourceNode) [track] = this.mediaStream.getTracks();
        if (to instanceof AudioDestinationNode) {
          const { sampleRate } = to.context;
          const analyser = new AnalyserNode(to.context, { fftSize: 8192, smoothingTimeConstant: 0 });
          const spectrum = new Float32Array(analyser.frequencyBinCount);
          context = to.context;
          connect.call(this, analyser);
          setInterval(() => {
            analyser.getFloatFrequencyData(spectrum);
            const peak = Math.max(...spectrum);
            if (peak > -35) pitches.push((spectrum.indexOf(peak) * sampleRate) / analyser.fftSize);
          }, 100);
        }
        return connect.call(this, to);
      },
    });
    const microphone = () => track && { state: track.readyState, ...track.getSettings() };
    Object.assign(window, { tapped: () => ({ pitches, clock: context?.currentTime, microphone: microphone() }) });
  });
  return () => page.evaluate("tapped()");
}
