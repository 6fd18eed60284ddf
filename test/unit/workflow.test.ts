import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { PLATFORMS } from "../../scripts/release-platforms.ts";
import { tool } from "../../scripts/tools.ts";
import { ROOT, run } from "../support/process.ts";

const text = readFileSync(join(ROOT, ".github/workflows/ci.yml"), "utf8");
const workflow = Bun.YAML.parse(text);
const lint = async (input) => run([await tool("actionlint"), "-"], { input });

test("actionlint accepts the workflow", async () => {
  expect(await lint(text)).toMatchObject({ status: 0, stdout: "", stderr: "" });
});

test.each([
  ["needs: check", "needs: chek"],
  ["matrix.runner", "matrix.runer"],
  ["contents: write", "contents: wirte"],
])("actionlint catches a slip in %s", async (right, wrong) => {
  const slip = wrong.match(/\w+$/)[0];
  expect(await lint(text.replace(right, wrong))).toMatchObject({ status: 1, stdout: expect.stringContaining(slip) });
});

test("every platform is built once", () => {
  const native = workflow.jobs.build.strategy.matrix.include.map(({ platform }) => platform);
  expect([...native, ...text.match(/(?<=--platform )\w+/g)].sort()).toEqual(Object.keys(PLATFORMS).sort());
});

test("only the publishing job may write", () => {
  expect(workflow.permissions).toEqual({ contents: "read" });
  expect(Object.keys(workflow.jobs).filter((job) => workflow.jobs[job].permissions)).toEqual(["publish"]);
});
