import { rm, rmdir } from "node:fs/promises";
import { errorCode, Failure } from "../../core/failure.ts";
import { bothPlaces } from "../cli-setup/places.ts";
import { readReceipt, receiptPath } from "../cli-setup/receipt.ts";
import { SETTINGS } from "../flags.ts";
import { defineCommand } from "./command.ts";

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
      for (const path of [...files, receiptPath(folder)]) {
        await rm(path, { force: true }).catch((error: unknown) => {
          throw new Failure(
            `Cannot remove ${path}: ${errorCode(error)}.`,
            "Check its folder's permissions, then run uninstall again.",
          );
        });
      }
      // A folder that now holds someone else's files stays.
      for (const path of receipt.folders.toSorted().reverse()) await rmdir(path).catch(() => {});
      removed.push(...files);
    }
    await screen.print(
      ...screen.table(removed.map((path) => ({ status: "ok", cells: ["Removed", screen.path(path)] }))),
      removed.length > 0
        ? "\nYour secrets stay in Vault. A new login will write its token in plain text."
        : "Nothing that install wrote is here.",
    );
    return 0;
  },
});
