import { expect, test } from "@playwright/test";
import { Capture, FRAME, Playback, RATE } from "../src/talk/signal";

const sine = (hz: number, rate: number, i: number): number => 0.5 * Math.sin((2 * Math.PI * hz * i) / rate);

function captured(rate: number, hz: number): number[] {
  const samples: number[] = [];
  const capture = new Capture(rate, (frame) => samples.push(...new Int16Array(frame)));
  for (let at = 0; at < rate; at += 128) {
    capture.take(Float32Array.from({ length: 128 }, (_, i) => sine(hz, rate, at + i)));
  }
  return samples.map((sample) => sample / 32767);
}

/** The worst difference from a tone, once the filter has settled. */
const error = (samples: number[], hz: number): number =>
  Math.max(...samples.map((sample, i) => (i < FRAME ? 0 : Math.abs(sample - sine(hz, RATE, i)))));

test("capture keeps a tone at any device's rate, and folds no high one down", () => {
  for (const rate of [8000, 16_000, 22_050, 24_000, 44_100, 48_000, 96_000]) {
    expect(Math.abs(captured(rate, 0).length - RATE)).toBeLessThanOrEqual(FRAME);
    for (const hz of [200, 3000, 9000].filter((hz) => hz < 0.38 * rate)) {
      expect(error(captured(rate, hz), hz), `${hz} Hz at ${rate}`).toBeLessThan(0.001);
    }
    if (rate > 30_000) expect(error(captured(rate, 13_000), 0), `at ${rate}`).toBeLessThan(0.001);
  }
});

/** Plays frames that are due by another clock and come late. It gives each second's gaps and last delay. */
function played(seconds: number, pace: number, late: (frame: number) => number, loud: (frame: number) => boolean) {
  const rate = 8000;
  const playback = new Playback(rate);
  const output = new Float32Array(80);
  const each = Array.from({ length: seconds }, () => ({ quiet: 0, delay: 0 }));
  for (let tick = 0, frame = 0; tick < 100 * seconds; tick++) {
    for (; frame / 50 / pace + late(frame) <= tick / 100; frame++) {
      playback.take(new Int16Array(FRAME).fill(loud(frame) ? 8000 : 0).buffer);
    }
    playback.fill(output);
    const second = each[Math.floor(tick / 100)] as (typeof each)[0];
    second.quiet += output.filter((sample) => sample < 0.12).length / rate;
    second.delay = playback.delay;
  }
  return each;
}

test("playback neither breaks nor falls behind when the clocks differ and frames jitter", () => {
  for (const pace of [0.996, 1.004]) {
    const jitter = (frame: number): number => ((frame * 7919) % 41) / 1000;
    const seconds = played(40, pace, jitter, () => true).slice(1);
    expect(Math.max(...seconds.map(({ quiet }) => quiet))).toBe(0);
    expect(Math.max(...seconds.map(({ delay }) => delay))).toBeLessThan(0.15);
  }
});

test("playback catches up after a stall, and drops only silence", () => {
  const stall = (frame: number): number => (frame === 50 ? 2 : 0);
  const seconds = played(9, 1, stall, (frame) => frame < 200);
  expect(9 - seconds.reduce((sum, { quiet }) => sum + quiet, 0)).toBeCloseTo(4, 1);
  expect(seconds[3]?.delay).toBeGreaterThan(1.5);
  expect(seconds[8]?.delay).toBeLessThan(0.15);
});
