import { join } from "node:path";
import { explain, Failure, failedWith } from "../../core/failure.ts";
import { mapInParallel } from "../../core/parallel.ts";
import type { Vault } from "../../vault/client.ts";
import { cleanPath, type KvPath } from "../../vault/kv-path.ts";
import { trimSlashes } from "../../vault/settings.ts";
import { installedSettings } from "../cli-setup/configuration.ts";
import { CREDENTIALS_FILE, type FileEntry, readEntries, removeEntries } from "../cli-setup/credentials-file.ts";
import { bothPlaces } from "../cli-setup/places.ts";
import { NAME, SETTINGS, type Settings } from "../flags.ts";
import { CredentialStore } from "../store/credential-store.ts";
import { parseCredentials, sameCredentials } from "../store/credentials.ts";
import { Folder } from "../store/folder.ts";
import { parseHost } from "../store/hosts.ts";
import { defineCommand } from "./command.ts";

interface Outcome {
  entry: FileEntry;
  /** "ok" means that Vault holds the same, so that the entry may leave the file. */
  status: "ok" | "failure" | "info";
  text: string;
}

export const importTokens = defineCommand({
  meta: { description: `Move the tokens in ${CREDENTIALS_FILE} into Vault` },
  args: { "dry-run": { type: "boolean", description: "Show the plan and change nothing." }, ...SETTINGS },
  async run({ flags: typed, io, screen }) {
    // OpenTofu's folder is Terraform's too, unless Terraform has none.
    const file = join(bothPlaces(io)[0].configFolder, CREDENTIALS_FILE);
    const entries = await readEntries(file);
    if (entries.length === 0) {
      await screen.print(`There is nothing to import: no token is in ${screen.path(file)}.`);
      return 0;
    }
    const installed = await installedSettings(io);
    const flags = { ...installed?.flags, ...typed };
    const dryRun = Boolean(flags["dry-run"]);
    await using store = new CredentialStore(flags, io);
    screen.progress("Asking Vault");
    const [own] = await store.folders();
    const folder = await own.locate();
    if (installed) await refuseAnotherPlace(await store.vault(), folder, installed.flags, typed);
    let outage: unknown;
    const attempt = async (entry: FileEntry): Promise<Outcome> => {
      try {
        if (outage) throw outage;
        return { entry, ...(await move(entry, store, dryRun)) };
      } catch (error) {
        if (failedWith(error, "timeout")) outage = error;
        return { entry, status: "failure", text: `kept in the file: ${explain(error)}` };
      }
    };
    const outcomes = await mapInParallel(entries, screen.counting("Importing", entries.length, attempt));

    const moved = outcomes.filter(({ status }) => status === "ok").map(({ entry }) => entry);
    if (moved.length > 0 && !dryRun) await removeEntries(file, moved);
    const count = `${moved.length} of ${entries.length} out of ${screen.path(file)}`;
    await screen.print(
      ...screen.table(outcomes.map(({ entry, status, text }) => ({ status, cells: [entry.name, text] }))),
      "",
      dryRun ? `This would move ${count}. Nothing was changed.` : `Moved ${count}.`,
      ...(installed ? [] : [`No CLI is set up to read from Vault yet. Run \`${NAME} install\`.`]),
    );
    return outcomes.some(({ status }) => status === "failure") ? 1 : 0;
  },
});

/** The CLIs would lose the tokens if they went anywhere but where the installed flags say. */
async function refuseAnotherPlace(vault: Vault, folder: KvPath, installed: Settings, typed: Settings): Promise<void> {
  const differs = (name: "address" | "namespace"): boolean =>
    trimSlashes(installed[name] ?? vault.settings[name]) !== vault.settings[name];
  const path = typed["vault-path"] && installed["vault-path"];
  if (
    differs("address") ||
    differs("namespace") ||
    (path && String(await new Folder(vault, cleanPath(path)).locate()) !== String(folder))
  ) {
    throw new Failure(
      "The CLIs read from another place than these flags name, so nothing was moved.",
      "Leave the flags out, or run install with them first.",
    );
  }
}

async function move(entry: FileEntry, store: CredentialStore, dryRun: boolean): Promise<Omit<Outcome, "entry">> {
  const host = parseHost(entry.name.trim(), "This");
  if (!store.hosts.has(host)) return { status: "info", text: "kept in the file: it is outside --hosts" };
  const credentials = parseCredentials(Buffer.from(entry.json));
  const written = !dryRun && (await store.put({ protocol: "terraform", host }, credentials, (stored) => !stored.data));
  const [own] = await store.folders();
  const { data, path } = await own.read(host);
  if (sameCredentials(data, credentials)) {
    return { status: "ok", text: written ? `moved to ${path}` : `already in ${path}` };
  }
  if (dryRun && !data) return { status: "ok", text: `would move to ${path}` };
  if (written) throw new Failure(`${path} did not read back equal.`, "Run import again.");
  return {
    status: "failure",
    text: `conflict: ${path} holds a different secret, and both were kept. Remove the file's entry, or run \`${NAME} forget ${host}\` and import again.`,
  };
}
