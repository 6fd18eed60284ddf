import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { tool, VERSIONS } from "../../scripts/tools.ts";

/** Gets every tool once, and gives the run one temporary folder that goes with it. */
export default async function setUp() {
  for (const name of Object.keys(VERSIONS)) await tool(name);
  const folder = mkdtempSync(join(tmpdir(), "tcv"));
  process.env.TMPDIR = folder;
  return () => rmSync(folder, { recursive: true, force: true });
}
