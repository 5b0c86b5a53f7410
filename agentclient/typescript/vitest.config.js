import { defineConfig } from "vitest/config";

// Generous, as tests run on busy machines and wait only when they fail.
const timeouts = { testTimeout: 120_000, hookTimeout: 120_000 };

export default defineConfig({
  test: {
    globalSetup: "test/setup.ts",
    projects: [
      { test: { ...timeouts, name: "package", isolate: false } },
      { test: { ...timeouts, name: "AI SDK 6", isolate: false, include: ["test/ai.test.ts"], alias: { ai: "ai6" } } },
    ],
  },
});
