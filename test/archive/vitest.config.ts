import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/archive/*.test.ts"],
    // The first run downloads the tools, and an emulator is slow.
    testTimeout: 300_000,
    hookTimeout: 600_000,
    expect: { requireAssertions: true },
  },
});
