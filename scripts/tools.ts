import { existsSync, lstatSync } from "node:fs";
import { mkdir, mkdtemp, realpath, rm, symlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { downloadProgram, type Release } from "./download.ts";

export const VERSIONS = {
  vault: "2.0.1",
  "vault-1.19": "1.19.0",
  tofu: "1.11.5",
  terraform: "1.15.5",
  gitea: "1.25.5",
  terragrunt: "1.0.6",
  actionlint: "1.7.12",
  "terraform-1.5": "1.5.7",
  moto: "5.1.22",
  "docker-registry": "2.8.2",
  "terraform-provider-aws": "6.46.0",
  "terraform-provider-azuread": "3.8.0",
  "terraform-provider-gitlab": "16.4.1",
  "terraform-provider-google": "7.33.0",
  "terraform-provider-random": "3.9.0",
  "terraform-provider-tls": "4.3.0",
  "terraform-provider-vault": "5.9.0",
} as const;

export type ToolName = keyof typeof VERSIONS;

export interface Recipe {
  version: string;
  /** The semver range that a copy on PATH must satisfy. Without one, PATH is not searched. */
  accepts?: string;
  packageName: string;
  /** The package is Debian's or Ubuntu's, in whichever version they have, because conda-forge has none. */
  fromApt?: boolean;
  /** Where the program lies in its package. A download is put in the same place. */
  path: string;
  /** Absent when the makers publish no executable. */
  release?: Release;
}

type Env = Record<string, string | undefined>;

const OS = process.platform === "win32" ? "windows" : process.platform;
// Vault has no build for Windows on Arm, which runs amd64 programs.
const ARCH = process.arch === "x64" || OS === "windows" ? "amd64" : process.arch;
const PROBE_TIMEOUT_MS = 20_000;
const INSTALL_TIMEOUT_MS = 10 * 60_000;

function hashicorp(product: string, version: string): Recipe {
  const stem = `https://releases.hashicorp.com/${product}/${version}/${product}_${version}`;
  const release = { url: `${stem}_${OS}_${ARCH}.zip`, sumsUrl: `${stem}_SHA256SUMS` };
  return { version, packageName: product, path: `bin/${product}`, release };
}

function github(repository: string, version: string, file: string, sumsFile: string): Recipe {
  const folder = `https://github.com/${repository}/releases/download/v${version}`;
  const product = basename(repository);
  const release = { url: `${folder}/${file}`, sumsUrl: `${folder}/${sumsFile}` };
  return { version, packageName: product, path: `bin/${product}`, release };
}

function provider(type: string, version: string): Recipe {
  const product = `terraform-provider-${type}`;
  const folder = `plugins/registry.terraform.io/hashicorp/${type}/${version}/${OS}_${ARCH}`;
  return { ...hashicorp(product, version), path: `${folder}/${product}_v${version}` };
}

const RECIPES: Record<ToolName, (version: string) => Recipe> = {
  vault: (v) => ({ ...hashicorp("vault", v), accepts: ">=1.19" }),
  "vault-1.19": (v) => ({ ...hashicorp("vault", v), accepts: "1.19.x" }),
  terraform: (v) => ({ ...hashicorp("terraform", v), accepts: ">=1.11" }),
  tofu: (v) => ({
    ...github("opentofu/opentofu", v, `tofu_${v}_${OS}_${ARCH}.tar.gz`, `tofu_${v}_SHA256SUMS`),
    path: "bin/tofu",
    accepts: ">=1.11",
  }),
  terragrunt: (v) => ({
    ...github("gruntwork-io/terragrunt", v, `terragrunt_${OS}_${ARCH}`, "SHA256SUMS"),
    accepts: ">=1.0",
  }),
  actionlint: (v) => ({
    ...github("rhysd/actionlint", v, `actionlint_${v}_${OS}_${ARCH}.tar.gz`, `actionlint_${v}_checksums.txt`),
    accepts: ">=1.7",
  }),
  gitea: (v) => {
    const file = `gitea-${v}-${OS === "darwin" ? "darwin-10.12" : OS}-${ARCH}`;
    return { ...github("go-gitea/gitea", v, file, `${file}.sha256`), accepts: ">=1.25" };
  },
  "terraform-1.5": (v) => ({ ...hashicorp("terraform", v), accepts: "1.5.x" }),
  moto: (version) => ({ version, packageName: "moto", path: "bin/moto_server" }),
  "docker-registry": (version) => ({
    version,
    packageName: "docker-registry",
    fromApt: true,
    path: "usr/bin/docker-registry",
    accepts: ">=2.8",
  }),
  "terraform-provider-aws": (v) => provider("aws", v),
  "terraform-provider-azuread": (v) => provider("azuread", v),
  "terraform-provider-gitlab": (v) => ({ ...provider("gitlab", v), release: undefined }),
  "terraform-provider-google": (v) => provider("google", v),
  "terraform-provider-random": (v) => provider("random", v),
  "terraform-provider-tls": (v) => provider("tls", v),
  "terraform-provider-vault": (v) => provider("vault", v),
};

const lookups = new Map<ToolName, Promise<string>>();

/** The absolute path of a program that the tests or checks run, installed under .tools/ if need be. */
export function tool(name: ToolName): Promise<string> {
  const cache = resolve(import.meta.dirname, "../.tools");
  const recipe = RECIPES[name](VERSIONS[name]);
  const path = OS === "windows" ? `${recipe.path}.exe` : recipe.path;
  const lookup = lookups.get(name) ?? obtain({ ...recipe, path }, cache, process.env);
  lookups.set(name, lookup);
  return lookup;
}

/** Tries PATH, the cache, conda-forge or apt, and the makers' release, in that order. */
export async function obtain(recipe: Recipe, cache: string, env: Env): Promise<string> {
  const entry = join(cache, `${recipe.packageName}-${recipe.version}`);
  const sources = {
    PATH: () => findOnPath(recipe, env),
    cache: () => realpath(join(entry, recipe.path)),
    ...(recipe.fromApt
      ? { apt: () => install(entry, recipe, (prefix) => unpackDeb(recipe, prefix, env)) }
      : { "conda-forge": () => install(entry, recipe, (prefix) => createCondaPrefix(recipe, prefix, env)) }),
    download: () => install(entry, recipe, (prefix) => downloadInto(recipe, prefix)),
  };
  const failures: string[] = [];
  for (const [source, attempt] of Object.entries(sources)) {
    try {
      return await attempt();
    } catch (error) {
      failures.push(`  ${source}: ${(error as Error).message}`);
    }
  }
  throw new Error(`Cannot get ${recipe.packageName} ${recipe.version}. Tried:\n${failures.join("\n")}`);
}

async function findOnPath({ path, accepts }: Recipe, { PATH = "" }: Env): Promise<string> {
  if (!accepts) throw new Error("never used for this tool");
  const found = Bun.which(basename(path), { PATH });
  if (!found) throw new Error(`no ${basename(path)} there`);
  const program = resolve(found);
  const output = await runInScratchHome([program, "--version"], { PATH, CHECKPOINT_DISABLE: "1" }, PROBE_TIMEOUT_MS);
  const version = output.match(/\d+\.\d+\.\d+/)?.[0];
  if (version && Bun.semver.satisfies(version, accepts)) return program;
  throw new Error(`${program} is ${version ?? "of an unknown version"}, and ${accepts} is needed`);
}

/**
 * Fills a folder of its own, then links `entry` to it. The link appears at once and only for a finished install, so
 * interrupted and concurrent runs are harmless. A rename would do the same, but a conda prefix cannot be moved.
 */
async function install(entry: string, { path }: Recipe, fill: (prefix: string) => Promise<void>): Promise<string> {
  const prefix = `${entry}.${crypto.randomUUID().slice(0, 8)}`;
  try {
    await fill(prefix);
    if (!existsSync(join(prefix, path))) throw new Error(`the package has no ${path}`);
    // A link whose program has been deleted would block the new one for ever.
    if (lstatSync(entry, { throwIfNoEntry: false }) && !existsSync(join(entry, path))) await rm(entry);
    await symlink(basename(prefix), entry, "junction");
  } catch (error) {
    await rm(prefix, { recursive: true, force: true });
    // Another process may have finished first.
    if (!existsSync(join(entry, path))) throw error;
  }
  return realpath(join(entry, path));
}

async function createCondaPrefix({ packageName, version }: Recipe, prefix: string, env: Env): Promise<void> {
  const conda = ["micromamba", "mamba", "conda"].map((name) => Bun.which(name, { PATH: env.PATH ?? "" })).find(Boolean);
  if (!conda) throw new Error("no micromamba, mamba or conda on PATH");
  const channel = ["--override-channels", "-c", "conda-forge"];
  const command = [resolve(conda), "create", "-y", "-p", prefix, ...channel, `${packageName}=${version}`];
  // Conda records every prefix under HOME, hence the scratch one. The user's mirrors and proxies still apply.
  const condarc = join(env.HOME ?? "", ".condarc");
  await runInScratchHome(command, { ...(existsSync(condarc) && { CONDARC: condarc }), ...env }, INSTALL_TIMEOUT_MS);
}

/** apt keeps its lists in the scratch folder and installs nothing, so this needs no root. */
async function unpackDeb({ packageName }: Recipe, prefix: string, env: Env): Promise<void> {
  const apt = 'apt-get -o Dir::State::Lists="$PWD" -o Dir::Cache="$PWD"';
  const script = `${apt} update && ${apt} download "$1" && dpkg-deb -x "$1"_*.deb "$2"`;
  await mkdir(prefix, { recursive: true });
  await runInScratchHome(["/bin/sh", "-c", script, "sh", packageName, prefix], env, INSTALL_TIMEOUT_MS);
}

async function downloadInto({ release, path }: Recipe, prefix: string): Promise<void> {
  if (!release) throw new Error("its makers publish none that can be used here");
  const program = await downloadProgram(release, basename(path));
  await mkdir(dirname(join(prefix, path)), { recursive: true });
  await writeFile(join(prefix, path), program, { mode: 0o755 });
}

async function runInScratchHome(command: string[], env: Env, timeout: number): Promise<string> {
  const home = await mkdtemp(join(tmpdir(), "tool-home-"));
  try {
    const child = Bun.spawn(command, { cwd: home, env: { ...env, HOME: home }, stderr: "pipe", timeout });
    const [stdout, stderr, status] = await Promise.all([child.stdout.text(), child.stderr.text(), child.exited]);
    if (status !== 0) throw new Error(`${command.join(" ")} ended with status ${status}: ${stderr.trim()}`);
    return stdout;
  } finally {
    await rm(home, { recursive: true, force: true });
  }
}
