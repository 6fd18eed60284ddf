import { existsSync, realpathSync } from "node:fs";
import { mkdir, rm, symlink } from "node:fs/promises";
import { dirname } from "node:path";
import { errorCode, Failure } from "../../core/failure.ts";
import { platformName } from "../../core/platform.ts";
import { VERSION } from "../../core/version.ts";
import { NAME } from "../flags.ts";
import type { Io } from "../io.ts";
import { namesIn, pathsOf } from "./places.ts";
import { type Receipt, writeReceipt } from "./receipt.ts";
import type { Target } from "./target.ts";
import { writeAtomically } from "./write-atomically.ts";

export interface File {
  label: string;
  path: string;
  content: Uint8Array;
  mode: number;
  /** Makes it a symbolic link to the file that has this content. */
  linkTo?: string;
}

/** The helper, and each provider that lies beside it. */
export async function executablesToInstall(
  { pluginFolder }: Target,
  receipt: Receipt,
  io: Io,
): Promise<{ helper: File; providers: File[] }> {
  const { join } = pathsOf(io);
  const suffix = io.platform === "win32" ? ".exe" : "";
  const copy = async (label: string, from: string, path: string): Promise<File> => ({
    label,
    path,
    content: await Bun.file(from).bytes(),
    mode: 0o755,
  });

  const helper = await copy("helper", io.executable, join(pluginFolder, NAME + suffix));
  if (!receipt.files.includes(helper.path) && (await differs(helper))) throw notOurs(helper.path);
  const providers: File[] = [];
  const clashes: string[] = [];
  for (const name of namesIn(dirname(io.executable))) {
    const [, type, version = VERSION] =
      /^terraform-provider-(keenauth|sealed)(?:_v(\d+\.\d+\.\d+))?(?:\.exe)?$/.exec(name) ?? [];
    if (!type) continue;
    const folder = join(pluginFolder, "terraform.local", "local", type, version, platformName(io));
    const provider = await copy(
      `${type} provider`,
      join(dirname(io.executable), name),
      join(folder, `terraform-provider-${type}_v${version}${suffix}`),
    );
    if (await differs(provider)) clashes.push(`  ${folder}`);
    providers.push(provider);
  }
  if (clashes.length > 0) {
    throw new Failure(
      "A provider of the same version is already installed with other bytes, and lock files record those. Nothing was changed.",
      `To replace it, remove its folder, run install again, and renew its entry in each .terraform.lock.hcl:\n${clashes.join("\n")}`,
    );
  }
  return { helper, providers };
}

async function differs({ path, content }: Pick<File, "path" | "content">): Promise<boolean> {
  return existsSync(path) && Buffer.compare(await Bun.file(path).bytes(), content) !== 0;
}

export async function sameContent(a: string, b: string): Promise<boolean> {
  if (realpathSync(a) === realpathSync(b)) return true;
  return Bun.file(a).size === Bun.file(b).size && !(await differs({ path: a, content: await Bun.file(b).bytes() }));
}

export function notOurs(path: string): Failure {
  return new Failure(`${path} exists, and install did not write it.`, "Move it away, then run install again.");
}

/** The receipt is written first, so that an interrupted run can be repeated or uninstalled. */
export async function writeFiles(files: File[], { configFolder }: Target, receipt: Receipt): Promise<File[]> {
  const changed: File[] = [];
  for (const file of files) if (!existsSync(file.path) || (await differs(file))) changed.push(file);
  const missingAbove = (path: string): string[] =>
    existsSync(dirname(path)) ? [] : [...missingAbove(dirname(path)), dirname(path)];
  const folders = changed.flatMap(({ path }) => missingAbove(path));
  const makeFolder = (folder: string) =>
    mkdir(folder, { recursive: true }).catch((error: unknown) => {
      throw new Failure(`Cannot create ${folder}: ${errorCode(error)}.`, "Check its parent's permissions.");
    });

  await makeFolder(configFolder);
  await writeReceipt(configFolder, {
    files: [...new Set([...receipt.files, ...changed.map(({ path }) => path)])],
    folders: [...new Set([...receipt.folders, ...folders])],
  });
  for (const { path, content, mode, linkTo } of changed) {
    await makeFolder(dirname(path));
    await (linkTo ? link(linkTo, path) : writeAtomically(path, content, mode));
  }
  return changed;
}

async function link(target: string, path: string): Promise<void> {
  try {
    await rm(path, { force: true });
    await symlink(target, path);
  } catch (error) {
    throw new Failure(`Cannot write ${path}: ${errorCode(error)}.`, "Check the folder's permissions.");
  }
}
