import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { ROOT, run, scratchFolder, start } from "../support/process.ts";

function demo(args, input) {
  const TMPDIR = scratchFolder();
  return {
    TMPDIR,
    ...start([process.execPath, "demo/demo.ts", ...args], { cwd: ROOT, env: { ...process.env, TMPDIR }, input }),
  };
}

async function expectCleanedUp(folder) {
  expect(readdirSync(folder)).toEqual([]);
  expect((await run(["pgrep", "-f", folder])).stdout).toBe("");
}

test("the demo runs both halves, and the examples run in its shell", async () => {
  const script =
    "for example in rotation write-only resources/sealed_gitea_token; do (cd $example && tofu init && tofu apply -auto-approve) | grep Resources:; done";
  const { TMPDIR, done } = demo(["--shell"], script);
  const { status, stdout, stderr } = await done;
  expect(status).toBe(0);
  expect(stderr).toBe("");
  expect(stdout).toMatch(
    /tofu login.*HTTP 200.*HTTP 200.*HTTP 401.*random_password.*No findings.*Leave with exit(.*Apply complete){3}/s,
  );
  await expectCleanedUp(TMPDIR);
});

test("the demo cleans up on Ctrl-C", async () => {
  const TMPDIR = scratchFolder();
  const child = Bun.spawn([process.execPath, "demo/demo.ts"], { cwd: ROOT, env: { ...process.env, TMPDIR } });
  for await (const chunk of child.stdout) if (Buffer.from(chunk).includes("tofu login")) child.kill("SIGINT");
  expect(await child.exited).toBe(130);
  await expectCleanedUp(TMPDIR);
});
