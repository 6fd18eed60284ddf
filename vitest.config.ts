import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/{unit,contract,e2e}/**/*.test.ts"],
    globalSetup: "test/support/global-setup.ts",
    setupFiles: "test/support/seed.ts",
    // Tests wait on real programs. These limits only end a hang.
    testTimeout: 180_000,
    hookTimeout: 180_000,
    // One more than the cores, since each file spends part of its time waiting.
    maxWorkers: availableParallelism() + 1,
    expect: { requireAssertions: true },
  },
});
