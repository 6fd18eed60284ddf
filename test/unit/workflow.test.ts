import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { PLATFORMS } from "../../scripts/release-platforms.ts";
import { tool } from "../../scripts/tools.ts";
import { ROOT, run } from "../support/process.ts";

const text = readFileSync(join(ROOT, ".github/workflows/ci.yml"), "utf8");
const workflow = Bun.YAML.parse(text);

test("actionlint accepts the workflow", async () => {
  expect(await run([await tool("actionlint"), "-"], { input: text })).toMatchObject({
    status: 0,
    stdout: "",
    stderr: "",
  });
});

test("every platform is built once", () => {
  const native = workflow.jobs.build.strategy.matrix.include.map(({ platform }) => platform);
  expect([...native, ...text.match(/(?<=--platform )\w+/g)].sort()).toEqual(Object.keys(PLATFORMS).sort());
});

test("only the publishing job may write", () => {
  expect(workflow.permissions).toEqual({ contents: "read" });
  expect(Object.keys(workflow.jobs).filter((job) => workflow.jobs[job].permissions)).toEqual(["publish"]);
});
