// Turns a device's samples into the call's frames, and the call's into a device's.

export const RATE = 24_000;
/** Samples in a frame: 20 ms. */
export const FRAME = 480;

/** The filter reaches this far to each side, in samples of the lower rate. */
const REACH = 24;
/** As a share of the lower rate. With that reach, nothing over half of it passes. */
const CUTOFF = 0.44;
/** Points of the filter's table for each sample. */
const STEPS = 128;
/** A power of two, and 11 seconds of the call. */
const RING = 1 << 18;

/** A queue of samples that is read at another rate than it is written, through a windowed sinc. */
class Resampler {
  private ring = new Float32Array(RING);
  private filter: Float32Array;
  private reach: number;
  private step: number;
  private written = 0;
  private position = 0;

  constructor(from: number, to: number) {
    this.step = from / to;
    const stretch = Math.max(this.step, 1);
    const band = (2 * CUTOFF) / stretch;
    this.reach = Math.ceil(REACH * stretch);
    this.filter = Float32Array.from({ length: this.reach * STEPS + 2 }, (_, i) => {
      const [x, w] = [(Math.PI * band * i) / STEPS, (Math.PI * i) / STEPS / this.reach];
      return band * (x ? Math.sin(x) / x : 1) * (0.42 + 0.5 * Math.cos(w) + 0.08 * Math.cos(2 * w));
    });
  }

  /** How many of the written samples can be read. */
  get waiting(): number {
    return this.written - this.position - this.reach;
  }

  write(sample: number): void {
    this.ring[this.written++ & (RING - 1)] = sample;
    if (this.waiting > RING - 3 * this.reach) this.position++;
  }

  read(speed = 1): number {
    const middle = Math.floor(this.position);
    let sum = 0;
    for (let i = middle - this.reach + 1; i <= middle + this.reach; i++) {
      const place = Math.abs(i - this.position) * STEPS;
      const near = place | 0;
      const [a, b] = [this.filter[near] as number, this.filter[near + 1] as number];
      sum += (this.ring[i & (RING - 1)] as number) * (a + (b - a) * (place - near));
    }
    this.position += this.step * speed;
    return sum;
  }

  /** Passes over some samples, if they and those that follow them are silence. */
  skipSilence(samples: number, silent: number): boolean {
    const first = Math.floor(this.position);
    if (this.waiting < silent) return false;
    for (let i = first; i < first + silent; i++) {
      if (Math.abs(this.ring[i & (RING - 1)] as number) > 0.003) return false;
    }
    this.position += samples;
    return true;
  }
}

/** Cuts a microphone's samples into frames of 16-bit little-endian samples. */
export class Capture {
  private queue: Resampler;

  constructor(
    rate: number,
    private onFrame: (frame: ArrayBuffer) => void,
  ) {
    this.queue = new Resampler(rate, RATE);
  }

  private frame = new DataView(new ArrayBuffer(2 * FRAME));
  private filled = 0;

  take(samples: Float32Array): void {
    for (const sample of samples) this.queue.write(sample);
    while (this.queue.waiting > 0) {
      this.frame.setInt16(2 * this.filled, Math.round(32767 * Math.max(-1, Math.min(1, this.queue.read()))), true);
      if (++this.filled < FRAME) continue;
      this.onFrame(this.frame.buffer);
      [this.frame, this.filled] = [new DataView(new ArrayBuffer(2 * FRAME)), 0];
    }
  }
}

/** The reserve against late frames, in the call's samples: 60 ms, and up to 200 on a rough line. */
const [LEAST, MOST] = [3 * FRAME, 10 * FRAME];
/** The most by which speech is played faster or slower: a twelfth of a semitone. */
const MAX_BEND = 0.005;

/**
 * A jitter buffer. The sender's clock is not the speaker's, so it watches the least that it
 * held in each second, and steers that to its reserve: by speed, and by dropping silence.
 */
export class Playback {
  private queue: Resampler;
  private reserve = LEAST;
  private playing = false;
  /** In the call's samples: how long sound has waited to begin, or this second has lasted. */
  private elapsed = 0;
  private least = Infinity;
  private excess = 0;
  private gain = 0;
  private last = 0;

  constructor(private rate: number) {
    this.queue = new Resampler(RATE, rate);
  }

  /** The delay that it adds now, in seconds. */
  get delay(): number {
    return Math.max(this.queue.waiting, 0) / RATE;
  }

  take(frame: ArrayBuffer): void {
    const samples = new DataView(frame);
    for (let at = 0; at + 1 < frame.byteLength; at += 2) this.queue.write(samples.getInt16(at, true) / 32768);
  }

  fill(output: Float32Array): void {
    this.steer((output.length * RATE) / this.rate);
    const speed = 1 + Math.max(-MAX_BEND, Math.min(MAX_BEND, this.excess / (4 * RATE)));
    const fade = 200 / this.rate; // a gap has soft edges of 5 ms, or it would click
    for (let i = 0; i < output.length; i++) {
      if (this.playing && this.queue.waiting <= 0) {
        [this.playing, this.elapsed, this.reserve] = [false, 0, Math.min(this.reserve + FRAME, MOST)];
      }
      if (this.playing) this.last = this.queue.read(speed);
      this.gain = this.playing ? Math.min(this.gain + fade, 1) : Math.max(this.gain - fade, 0);
      output[i] = this.last * this.gain;
    }
  }

  private steer(passed: number): void {
    if (this.queue.waiting <= 0) return;
    this.elapsed += passed;
    if (!this.playing) {
      if (this.elapsed >= this.reserve) [this.playing, this.elapsed, this.least, this.excess] = [true, 0, Infinity, 0];
      return;
    }
    if (this.excess > FRAME && this.queue.skipSilence(FRAME / 2, 3 * FRAME)) {
      this.excess -= FRAME / 2;
      this.least -= FRAME / 2;
    }
    this.least = Math.min(this.least, this.queue.waiting);
    if (this.elapsed < RATE) return;
    this.reserve = Math.max(this.reserve - FRAME / 10, LEAST);
    [this.excess, this.least, this.elapsed] = [this.least - this.reserve, Infinity, 0];
  }
}
