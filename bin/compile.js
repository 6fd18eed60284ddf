// Runs on Bun. Builds every executable into the folder that the launcher names.
import { build, EXECUTABLES } from "../scripts/build.ts";

for (const name of Object.keys(EXECUTABLES)) await build(name, process.argv[2]);
