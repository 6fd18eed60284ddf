#!/usr/bin/env node
// The npm package's command. It builds the executables on first use, since npm may block install scripts and a
// tarball may come from another platform. They go into the user's cache, since the package may be read-only.
import { spawn, spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, renameSync, rmSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { constants, homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { isatty } from "node:tty";
import { fileURLToPath } from "node:url";

const NAME = "terraform-credentials-vault";
const SUFFIX = process.platform === "win32" ? ".exe" : "";
const root = fileURLToPath(new URL("..", import.meta.url));
const readJson = (path) => JSON.parse(readFileSync(path, "utf8"));

/** Named after the source, because two commits can share a version. */
function buildFolder() {
  const { version, files } = readJson(join(root, "package.json"));
  const filesIn = (path) =>
    statSync(path).isDirectory() ? readdirSync(path).flatMap((name) => filesIn(join(path, name))) : [path];
  const hash = createHash("sha256");
  for (const file of ["package.json", ...files].flatMap((name) => filesIn(join(root, name))).sort()) {
    hash.update(readFileSync(file));
  }
  const cache = process.env.XDG_CACHE_HOME || (SUFFIX && process.env.LOCALAPPDATA) || join(homedir(), ".cache");
  return resolve(cache, NAME, [version, process.platform, process.arch, hash.digest("hex").slice(0, 16)].join("-"));
}

/** Bun's install script moves the program out of its platform's package. Where that was blocked, it is still there. */
function findBun() {
  const manifest = createRequire(import.meta.url).resolve("bun/package.json");
  const { version, bin, optionalDependencies } = readJson(manifest);
  const unmoved = Object.keys(optionalDependencies).flatMap((name) =>
    createRequire(manifest)
      .resolve.paths(name)
      .map((modules) => join(modules, name, "bin", `bun${SUFFIX}`)),
  );
  const works = (program) => spawnSync(program, ["--version"], { encoding: "utf8" }).stdout?.trim() === version;
  const bun = [join(dirname(manifest), bin.bun), ...unmoved].filter(existsSync).find(works);
  if (bun) return bun;
  throw new Error(`No Bun ${version} runs here. Install this package again, with its optional dependencies.`);
}

/** Gives the child's status. Where a signal ends the child, the same signal ends this process. */
async function runThrough(program, args, options) {
  // A terminal sends its keys' signals to the child too, and a second Ctrl-C makes a CLI quit without saving state.
  const fromTerminal = [0, 1, 2].some((stream) => isatty(stream)) ? ["SIGINT", "SIGQUIT"] : [];
  const signals = ["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM"];
  const forward = (signal) => fromTerminal.includes(signal) || child.kill(signal);
  for (const signal of signals) process.on(signal, forward);
  const child = spawn(program, args, options);
  const [status, fatal] = await new Promise((done, fail) => child.on("error", fail).on("exit", (...end) => done(end)));
  for (const signal of signals) process.off(signal, forward);
  if (fatal) process.once("exit", () => process.kill(process.pid, fatal));
  return status ?? 128 + constants.signals[fatal];
}

/** The folder appears at once and only when it is whole, so interrupted and concurrent runs are harmless. */
async function buildInto(folder) {
  const bun = findBun();
  console.error(`${NAME}: building into ${folder}, on this first use only.`);
  mkdirSync(dirname(folder), { recursive: true, mode: 0o700 });
  const staging = mkdtempSync(`${folder}.`);
  try {
    // Stdin and stdout are the helper's. Bun would read .env and bunfig.toml from the user's working directory.
    const options = { cwd: root, stdio: ["ignore", 2, 2] };
    const status = await runThrough(bun, ["--no-install", "bin/compile.js", staging], options);
    if (status !== 0) throw new Error(`The build ended with status ${status}.`);
    try {
      renameSync(staging, folder);
    } catch (error) {
      // Another run may have finished first.
      if (!existsSync(folder)) throw error;
    }
  } finally {
    rmSync(staging, { recursive: true, force: true });
  }
}

try {
  const folder = buildFolder();
  const helper = join(folder, NAME + SUFFIX);
  if (!existsSync(folder)) await buildInto(folder);
  if (!existsSync(helper)) throw new Error(`${helper} is missing. Remove its folder, and it will be built again.`);
  process.exitCode = await runThrough(helper, process.argv.slice(2), { stdio: "inherit" });
} catch (error) {
  console.error(`${NAME}: ${error.message}`);
  process.exitCode = 1;
}
