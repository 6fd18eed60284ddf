import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdtemp, readdir, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { version } from "../package.json";
import { build, EXECUTABLES, type Executable } from "./build.ts";
import { thirdPartyLicences } from "./licences.ts";
import { executableSuffix, fetchBun, hostPlatform, PLATFORMS, type Platform } from "./release-platforms.ts";
import { type Entry, entry, writeZip } from "./release-zip.ts";

const root = join(import.meta.dir, "..");
const HELPER = "terraform-credentials-vault";
const MANIFEST = { version: 1, metadata: { protocol_versions: ["6.0"] } };

async function releasePlatform(platform: Platform, out: string, scratch: string): Promise<void> {
  const cross = platform === hostPlatform() ? undefined : await fetchBun(platform, scratch);
  const suffix = executableSuffix(platform);
  const licence = await Bun.file(join(root, "LICENSE")).text();
  // A musl provider must bear the same name as the glibc one.
  const providerFolder = platform.endsWith("_musl") ? join(out, "musl") : out;
  const builds: Bun.BuildOutput[] = [];
  const executables: Entry[] = [];

  for (const name of Object.keys(EXECUTABLES) as Executable[]) {
    const built = await build(name, scratch, cross);
    const executable = entry(name + suffix, await Bun.file(join(scratch, name + suffix)).bytes(), 0o755);
    builds.push(built);
    executables.push(executable);
    if (name === HELPER) continue;
    // A lock file's hash covers every file in the zip, and `install` copies only the executable. A comment is no file.
    const comment = `${licence}\n${thirdPartyLicences([built])}`;
    await writeZip(join(providerFolder, `${name}_${version}_${platform.replace("_musl", "")}.zip`), [
      { ...executable, filename: `${name}_v${version}${suffix}`, comment },
    ]);
  }

  await writeZip(join(out, `${HELPER}_${version}_${platform}.zip`), [
    ...executables,
    entry("LICENSE", Buffer.from(licence), 0o644),
    entry("THIRD_PARTY_LICENSES", Buffer.from(thirdPartyLicences(builds)), 0o644),
  ]);
  console.log(`${platform}: ${cross ? "bytecode" : "compiled ahead of time"}`);
}

/** Covers the zips of other runs too, so that a release can be built in parts. */
async function writeManifestAndSums(folder: string, name: string): Promise<void> {
  const stem = `${name}_${version}_`;
  const files = (await readdir(folder)).filter((file) => file.startsWith(stem) && file.endsWith(".zip"));
  if (files.length === 0) return;
  if (name !== HELPER) {
    await Bun.write(join(folder, `${stem}manifest.json`), `${JSON.stringify(MANIFEST)}\n`);
    files.push(`${stem}manifest.json`);
  }
  let sums = "";
  for (const file of files.sort()) {
    const bytes = await Bun.file(join(folder, file)).bytes();
    sums += `${createHash("sha256").update(bytes).digest("hex")}  ${file}\n`;
  }
  await Bun.write(join(folder, `${stem}SHA256SUMS`), sums);
}

const { values } = parseArgs({
  options: {
    platform: { type: "string", multiple: true, default: Object.keys(PLATFORMS) },
    out: { type: "string", default: join(root, "release") },
  },
});
const unknown = values.platform.find((platform) => !Object.hasOwn(PLATFORMS, platform));
if (unknown !== undefined) {
  console.error(`There is no platform "${unknown}". Choose from ${Object.keys(PLATFORMS).join(", ")}.`);
  process.exit(1);
}
const out = resolve(values.out);
// An executable records its sources' paths relative to the working directory.
process.chdir(root);
for (const platform of values.platform as Platform[]) {
  const scratch = await mkdtemp(join(tmpdir(), "release-"));
  await releasePlatform(platform, out, scratch).finally(() => rm(scratch, { recursive: true, force: true }));
}
for (const folder of [out, join(out, "musl")].filter(existsSync)) {
  for (const name of Object.keys(EXECUTABLES)) await writeManifestAndSums(folder, name);
}
