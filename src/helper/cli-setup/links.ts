import { existsSync, lstatSync, statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { homeOf } from "../../core/environment.ts";
import { Failure } from "../../core/failure.ts";
import { DOCKER_NAME, GIT_NAME } from "../flags.ts";
import type { Io } from "../io.ts";
import { type File, notOurs } from "./installed-files.ts";
import type { Receipt } from "./receipt.ts";

/** The git and Docker names among the files that `install` has made. */
export function linksIn(files: string[]): string[] {
  return files.filter((path) => [GIT_NAME, DOCKER_NAME].includes(basename(path, ".exe")));
}

/** The names in `folder`, and those made earlier. Windows lets few users make links, so there they are copies. */
export function linksToInstall(folder: string | undefined, helper: File, receipt: Receipt, io: Io): File[] {
  const windows = io.platform === "win32";
  const earlier = linksIn(receipt.files).filter((path) => existsSync(dirname(path)));
  const asked = folder
    ? [GIT_NAME, DOCKER_NAME].map((name) => join(existingFolder(folder, io), windows ? `${name}.exe` : name))
    : [];
  for (const path of asked) {
    if (!earlier.includes(path) && lstatSync(path, { throwIfNoEntry: false })) throw notOurs(path);
  }
  return [...new Set([...earlier, ...asked])].map((path) => ({
    ...helper,
    label: "link",
    path,
    linkTo: windows ? undefined : helper.path,
  }));
}

function existingFolder(given: string, io: Io): string {
  // Shells leave a tilde after `=` as it is.
  const folder = resolve(given.replace(/^~(?=$|[/\\])/, () => homeOf(io)));
  if (existsSync(folder) && statSync(folder).isDirectory()) return folder;
  throw new Failure("--link names no folder.", "Give one that exists and is on PATH, such as ~/.local/bin.");
}
