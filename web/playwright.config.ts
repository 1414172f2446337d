// test/explorer_test.go runs these tests, and gives them purser and a browser.
import { tmpdir } from "node:os";
import { join } from "node:path";
import { defineConfig } from "@playwright/test";

export default defineConfig({
  testDir: "test",
  outputDir: process.env.PURSER_TEST_OUTPUT ?? join(tmpdir(), "purser-playwright"),
  fullyParallel: true,
  forbidOnly: !!process.env.CI,
  workers: 2,
  timeout: 120_000,
  expect: { timeout: 30_000 },
  use: {
    locale: "en-US",
    timezoneId: "UTC",
    viewport: { width: 1280, height: 800 },
    actionTimeout: 30_000,
    launchOptions: { executablePath: process.env.PURSER_TEST_CHROMIUM },
  },
});
