import { rmSync } from "node:fs";
import { tool, VERSIONS } from "../../scripts/tools.ts";
import { scratchFolder } from "./process.ts";

/** Gets every tool once, and gives the run one temporary folder that goes with it. */
export default async function setUp() {
  for (const name of Object.keys(VERSIONS)) await tool(name);
  const folder = scratchFolder();
  process.env.TMPDIR = folder;
  return () => rmSync(folder, { recursive: true, force: true });
}
