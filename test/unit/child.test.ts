import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { startChild } from "../../src/provider/plugin/client/process.ts";
import { scratchFolder } from "../support/process.ts";

test("a vendor that never answers is given up, even if another process holds its pipe", async () => {
  const wrapper = join(scratchFolder(), "provider");
  writeFileSync(wrapper, "#!/bin/sh\nsleep 2 &\nwait\n", { mode: 0o755 });
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => vi.useRealTimers());

  const starting = startChild("silent", wrapper, "", { env: process.env, platform: process.platform });
  const failure = starting.catch((error) => error.message);
  await Bun.sleep(100);
  vi.runAllTimers();
  expect(await Promise.race([failure, Bun.sleep(1000)])).toContain("The silent provider did not offer");
});
