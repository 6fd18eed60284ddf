// The provider's folder in the CLI's `.terraform`. It holds no secret, and all works without it, so no failure counts.
import { randomUUID } from "node:crypto";
import { mkdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { type Environment, firstSet } from "../../core/environment.ts";

/** A provider's working directory is the root module, also under -chdir and Terragrunt. */
export function cliDataFolder({ env }: Environment): string {
  return resolve(firstSet(env, "TF_DATA_DIR")?.value ?? ".terraform");
}

const pathOf = (environment: Environment, name: string): string =>
  join(cliDataFolder(environment), "terraform-credentials-vault", name);

export function readDataFile(environment: Environment, name: string): Promise<string | undefined> {
  return readFile(pathOf(environment, name), "utf8").catch(() => undefined);
}

export async function writeDataFile(environment: Environment, name: string, text: string): Promise<void> {
  const [path, draft] = [pathOf(environment, name), pathOf(environment, randomUUID())];
  await mkdir(dirname(path)).catch(() => {});
  await writeFile(draft, text)
    .then(() => rename(draft, path))
    .catch(() => {});
}

export function removeDataFile(environment: Environment, name: string): Promise<void> {
  return rm(pathOf(environment, name)).catch(() => {});
}
