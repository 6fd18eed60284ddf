import { randomUUID } from "node:crypto";
import { rename, rm, rmdir } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { errorCode, Failure } from "../../core/failure.ts";
import { readConfiguration } from "../cli-setup/configuration.ts";
import { linksIn } from "../cli-setup/links.ts";
import { withoutOverride } from "../cli-setup/override.ts";
import { bothPlaces } from "../cli-setup/places.ts";
import { pluginCache } from "../cli-setup/provider-search.ts";
import { readReceipt, receiptPath } from "../cli-setup/receipt.ts";
import { NAME, SETTINGS } from "../flags.ts";
import type { Io } from "../io.ts";
import { defineCommand } from "./command.ts";

const LINKS_GONE =
  'Git and OCI clients still call the names that are gone. Remove "helper =" and "helper = vault" from ~/.gitconfig, ' +
  "and the oci_default_credentials block that names vault.";

export const uninstall = defineCommand({
  meta: { description: "Remove what install wrote. Secrets stay in Vault" },
  args: SETTINGS,
  async run({ io, screen }) {
    const removed: string[] = [];
    for (const folder of new Set(bothPlaces(io).map(({ configFolder }) => configFolder))) {
      const receipt = await readReceipt(folder);
      if (!receipt) continue;
      // The configuration goes first, so that it never names a helper that is gone.
      const files = receipt.files.toSorted((a, b) => Number(b.endsWith(".tfrc")) - Number(a.endsWith(".tfrc")));
      for (const path of [...files, receiptPath(folder)]) await remove(path, io);
      // A folder that now holds someone else's files stays, and so do all of them if we cannot tell which are needed.
      const needed = await foldersInUse(io).catch(() => receipt.folders);
      for (const path of receipt.folders.toSorted().reverse()) {
        if (!needed.includes(path)) await rmdir(path).catch(() => {});
      }
      removed.push(...files);
    }
    await screen.print(
      ...screen.table(removed.map((path) => ({ status: "ok", cells: ["Removed", screen.path(path)] }))),
      removed.length > 0
        ? "\nYour secrets stay in Vault. A new login will write its token in plain text."
        : "Nothing that install wrote is here.",
      ...(linksIn(removed).length > 0 ? [LINKS_GONE] : []),
    );
    return 0;
  },
});

async function remove(path: string, { platform }: Io): Promise<void> {
  try {
    await rm(path, { force: true }).catch((error: unknown) => {
      if (platform !== "win32") throw error;
      // Windows removes no executable that is running, as this one may be, but lets it be moved.
      return rename(path, join(tmpdir(), `${NAME}-${randomUUID()}.tmp`));
    });
  } catch (error) {
    throw new Failure(
      `Cannot remove ${path}: ${errorCode(error)}.`,
      "Check its folder's permissions, then run uninstall again.",
    );
  }
}

/** The mirrors and caches that the CLIs' files name. `init` fails if one of them is missing. */
async function foldersInUse(io: Io): Promise<string[]> {
  const configuration = await readConfiguration([...bothPlaces(io), ...bothPlaces(withoutOverride(io))]);
  const mirrors = configuration.installations.flatMap(({ methods }) => methods.map(({ path }) => path));
  return [...mirrors, pluginCache(configuration, io)?.value].flatMap((path) => (path ? resolve(path) : []));
}
