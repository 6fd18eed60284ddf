import { basename, join } from "node:path";
import { asFailure, explain, Failure, failedWith } from "../../core/failure.ts";
import { mapInParallel } from "../../core/parallel.ts";
import { activeHelper, clisInUse } from "../cli-setup/active-helper.ts";
import { readConfiguration } from "../cli-setup/configuration.ts";
import { CREDENTIALS_FILE, type FileEntry, readEntries, removeEntries } from "../cli-setup/credentials-file.ts";
import { installedSettings, overlay } from "../cli-setup/installed-settings.ts";
import type { Places } from "../cli-setup/places.ts";
import { tfeHost } from "../cli-setup/token-variables.ts";
import { NAME, SETTINGS, type Settings } from "../flags.ts";
import type { Io } from "../io.ts";
import { CredentialStore } from "../store/credential-store.ts";
import { parseCredentials, sameCredentials } from "../store/credentials.ts";
import { normalHost, parseHost } from "../store/hosts.ts";
import { defineCommand } from "./command.ts";
import { duration, type Screen, type Status } from "./screen.ts";

interface Outcome {
  /** "ok" means that the installed helper returns the entry, so that it leaves the file. */
  status: Status;
  text: string;
}

interface Importer {
  /** Writes, with the flags that were typed. */
  store: CredentialStore;
  /** Reads, exactly as the CLIs' calls to the helper will. */
  installed: CredentialStore;
  dryRun: boolean;
  screen: Screen;
}

export const importTokens = defineCommand({
  meta: { description: "Move the CLIs' plain-text tokens into Vault" },
  args: { "dry-run": { type: "boolean", description: "Show the plan and change nothing." }, ...SETTINGS },
  async run({ flags, io, screen }) {
    const places = clisInUse(io);
    // In the CLIs' order, in which a later file outranks an earlier one.
    const mainFiles = places.flatMap(({ configFiles }) => configFiles.filter((file) => !/\.tfrc(\.json)?$/.test(file)));
    const files = new Set([...mainFiles, ...places.flatMap(filesOf)]);
    const entries = (await Promise.all([...files].map(readEntries))).flat();
    if (entries.length === 0) {
      await screen.print("There is nothing to import: the CLIs' files hold no token.");
      return 0;
    }

    const recorded = await requireInstalled(
      places.filter((place) => entries.some(({ file }) => filesOf(place).includes(file))),
      io,
    );
    const settings = overlay(recorded, flags);
    await using installed = new CredentialStore(recorded, io);
    await using typed = new CredentialStore(settings, io);
    const importer = {
      installed,
      store: Bun.deepEquals(settings, recorded) ? installed : typed,
      dryRun: Boolean(flags["dry-run"]),
      screen,
    };
    screen.progress("Asking Vault");
    await requireSamePlace(importer);
    const outcomes = await importAll(entries, importer);
    if (!importer.dryRun) await removeMoved(outcomes);
    await screen.print(...report(outcomes, importer, io));
    return outcomes.values().some(({ status }) => status === "failure") ? 1 : 0;
  },
});

/** TF_CLI_CONFIG_FILE hides the credentials file from a CLI, but its tokens are plain text all the same. */
function filesOf({ configFiles, configFolder }: Places): string[] {
  return [...configFiles, join(configFolder, CREDENTIALS_FILE)];
}

/** The installed settings. A CLI that reads the entries, and calls no helper, would lose those that leave. */
async function requireInstalled(readers: Places[], io: Io): Promise<Settings> {
  for (const place of readers) {
    await activeHelper(place, io).catch((error: unknown) => {
      const { problem, cure } = asFailure(error);
      throw new Failure(`Nothing was moved, since ${place.cli} would not read it from Vault. ${problem}`, cure);
    });
  }
  const [block, ...others] = (await readConfiguration(readers)).helpers;
  const other = others.find(({ args }) => !Bun.deepEquals(args, block?.args));
  if (other) {
    throw new Failure(
      `Nothing was moved, since ${block?.file} and ${other.file} give the helper different settings.`,
      "Make them the same.",
    );
  }
  return (await installedSettings(io))?.settings ?? {};
}

async function requireSamePlace({ store, installed }: Importer): Promise<void> {
  const server = async (candidate: CredentialStore): Promise<string> => {
    const { address, namespace } = (await candidate.vault()).settings;
    return `${address} ${namespace}`;
  };
  const folder = async (candidate: CredentialStore) => String(await (await candidate.folders())[0].locate());
  if ((await server(store)) === (await server(installed)) && (await folder(store)) === (await folder(installed)))
    return;
  throw new Failure(
    "The CLIs read from another place than these flags name, so nothing was moved.",
    "Leave the flags out, or run install with them first.",
  );
}

async function importAll(entries: FileEntry[], importer: Importer): Promise<Map<FileEntry, Outcome>> {
  const hosts = [...Map.groupBy(entries, ({ name }) => normalHost(name.trim()) ?? name).values()];
  const showProgress = importer.screen.counter("Importing");
  let done = 0;
  let outage: unknown;
  const attempt = async (rivals: FileEntry[]): Promise<[FileEntry, Outcome][]> => {
    try {
      // After one time-out, the other hosts are not made to wait for theirs.
      if (outage) throw outage;
      return await importHost(rivals, importer);
    } catch (error) {
      if (failedWith(error, "timeout")) outage = error;
      return rivals.map((entry) => [entry, { status: "failure", text: `kept in the file: ${explain(error)}` }]);
    } finally {
      showProgress(++done, hosts.length);
    }
  };
  return new Map((await mapInParallel(hosts, attempt)).flat());
}

/** `rivals` are the entries for one host. The CLIs use the last, so that is the one that goes to Vault. */
async function importHost(rivals: FileEntry[], importer: Importer): Promise<[FileEntry, Outcome][]> {
  const used = rivals.at(-1) as FileEntry;
  const copied = await copy(used, importer);
  if (copied.status !== "ok") return rivals.map((entry) => [entry, copied]);
  const where = (entry: FileEntry): string => `${entry.lines()} of ${importer.screen.path(entry.file)}`;
  const verb = importer.dryRun ? "would be copied to" : "copied to";
  const differing = rivals.filter(({ json }) => json.reveal() !== used.json.reveal());
  const outcomeOf = (entry: FileEntry): Outcome => {
    if (differing.includes(entry))
      return { status: "warning", text: `not copied, since ${where(used)} has another token. Delete ${where(entry)}` };
    if (basename(entry.file) !== CREDENTIALS_FILE) {
      return { status: "warning", text: `${verb} Vault. It outranks the helper until you delete ${where(entry)}` };
    }
    if (differing.length === 0) return copied;
    return { status: "warning", text: `${verb} Vault, but kept in the file until the other entry is deleted` };
  };
  return rivals.map((entry) => [entry, outcomeOf(entry)]);
}

/** Puts an entry into Vault, and is "ok" only if the installed helper then returns it, and will go on doing so. */
async function copy(entry: FileEntry, { store, installed, dryRun }: Importer): Promise<Outcome> {
  const key = { protocol: "terraform", host: parseHost(entry.name.trim(), "This") } as const;
  if (!store.hosts.has(key.host)) return { status: "info", text: "kept in the file: it is outside --hosts" };
  if (!installed.hosts.has(key.host)) {
    throw new Failure("The installed --hosts leave it out.", `Add it with \`${NAME} install --hosts=LIST\`.`);
  }
  const credentials = parseCredentials(Buffer.from(entry.json.reveal()));
  const [own] = await store.folders();
  // A copy of the team's token would outrank the team's next one.
  const shared = (await installed.sharedCopies(key))[0]?.data;
  const write = !dryRun && !sameCredentials(shared, credentials);
  const written = write && (await store.put(key, credentials, (stored) => !stored.data));
  const found = await installed.get(key);

  if (found && sameCredentials(found.data, credentials)) {
    if (found.deletesAt) throw wouldVanish(`at ${found.deletesAt}`);
    return { status: "ok", text: `${written ? "moved to" : "already in"} ${found.path}` };
  }
  if (written) throw new Failure("It did not read back equal.", "Run import again.");
  if (found && !found.shared) {
    throw new Failure(
      `There is a conflict: ${found.path} holds a different secret.`,
      `Remove the file's entry, or run \`${NAME} forget ${key.host}\` and import again.`,
    );
  }
  if (!dryRun) throw new Failure("Vault changed meanwhile.", "Run import again.");
  const lifetime = await own.versionLifetime();
  if (lifetime) throw wouldVanish(`after ${duration(lifetime)}`);
  return { status: "ok", text: `would go to ${(await own.locate()).child(key.host)}` };
}

function wouldVanish(when: string): Failure {
  return new Failure(
    `Vault deletes its copy ${when}, under delete_version_after.`,
    "Choose a mount without that setting, or remove the entry yourself.",
  );
}

/** Takes the entries that are "ok" out of their files, and corrects the outcome of any that changed meanwhile. */
async function removeMoved(outcomes: Map<FileEntry, Outcome>): Promise<void> {
  const moved = outcomes.keys().filter((entry) => outcomes.get(entry)?.status === "ok");
  for (const [file, entries] of Map.groupBy(moved, (entry) => entry.file)) {
    const removed = await removeEntries(file, entries);
    for (const entry of entries.filter(({ name }) => !removed.has(name))) {
      outcomes.set(entry, { status: "failure", text: "kept in the file: It changed meanwhile. Run import again." });
    }
  }
}

function report(outcomes: Map<FileEntry, Outcome>, { dryRun, screen }: Importer, { env }: Io): string[] {
  const rows = [...outcomes].map(([{ name }, { status, text }]) => ({ name, status, cells: [name, text] }));
  const count = `${rows.filter(({ status }) => status === "ok").length} of ${rows.length}`;
  const tfe = rows.some(({ name, status }) => ["ok", "warning"].includes(status) && normalHost(name) === tfeHost(env));
  return [
    ...screen.table(rows),
    "",
    dryRun ? `This would move ${count} out of plain text. Nothing was changed.` : `Moved ${count} out of plain text.`,
    ...(tfe ? [`The tfe provider calls no helper. To give it TFE_TOKEN, run \`${NAME} exec -- tofu plan\`.`] : []),
  ];
}
