// Installs the dependencies when they are missing or older than the lock file. It runs on Node, before Bun is there.
import { spawnSync } from "node:child_process";
import { statSync } from "node:fs";

const modified = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

if (modified("node_modules/.package-lock.json") < modified("package-lock.json")) {
  // Some dependencies ask for a newer Node, but they run on Bun.
  const install = "npm ci --include=dev --no-audit --no-fund --no-engine-strict --loglevel=error";
  process.exitCode = spawnSync(install, { shell: true, stdio: "inherit" }).status ?? 1;
}
