import { Failure } from "../../core/failure.ts";
import { readText } from "../../core/files.ts";
import { Block, parseHcl } from "../../core/hcl.ts";
import { COMMON_FLAGS, parseCommandLine, SETTINGS, type Settings, settingsIn } from "../flags.ts";
import type { Io } from "../io.ts";
import { bothPlaces, configOverride, type Places, withoutOverride } from "./places.ts";

export interface HelperBlock {
  file: string;
  name: string;
  args: string[];
}

/** A way to find providers in a `provider_installation` block, such as `direct` or `filesystem_mirror`. */
export interface InstallationMethod {
  type: string;
  path?: string;
  include: string[];
  exclude: string[];
}

/** What matters to us in the CLIs' configuration. It holds no token. */
export interface Configuration {
  helpers: HelperBlock[];
  credentials: { file: string; host: string }[];
  installations: { file: string; methods: InstallationMethod[] }[];
  /** As written, with any $VARIABLE in it. */
  pluginCaches: { file: string; path: string }[];
}

const texts = (block: Block, key: string): string[] =>
  block
    .all(key)
    .flat()
    .filter((value) => typeof value === "string");

/** The blocks directly in `parent`, each with its key. */
const blocksIn = (parent: Block): [string, Block][] =>
  parent.entries.flatMap(([key, value]) =>
    [value].flat().flatMap((body): [string, Block][] => (body instanceof Block ? [[key, body]] : [])),
  );

export async function readConfiguration(places: Places[]): Promise<Configuration> {
  const found: Configuration = { helpers: [], credentials: [], installations: [], pluginCaches: [] };
  for (const file of new Set(places.flatMap(({ configFiles }) => configFiles))) {
    const root = parseHcl(await readText(file, "CLI configuration"), file);
    for (const [name, body] of root.blocks("credentials_helper").flatMap(blocksIn)) {
      found.helpers.push({ file, name, args: texts(body, "args") });
    }
    for (const [host] of root.blocks("credentials").flatMap(blocksIn)) found.credentials.push({ file, host });
    for (const block of root.blocks("provider_installation")) {
      const methods = blocksIn(block).map(([type, body]) => ({
        type,
        path: texts(body, "path")[0],
        include: texts(body, "include"),
        exclude: texts(body, "exclude"),
      }));
      found.installations.push({ file, methods });
    }
    for (const path of texts(root, "plugin_cache_dir")) found.pluginCaches.push({ file, path });
  }
  return found;
}

/** The flags that the CLIs pass to us, and the file that holds them. */
export async function installedSettings(io: Io): Promise<{ file: string; flags: Settings } | undefined> {
  const block = (await readConfiguration(bothPlaces(io))).helpers.find(({ name }) => name === "vault");
  if (!block) return undefined;
  try {
    const { flags, words } = parseCommandLine(block.args, { ...SETTINGS, ...COMMON_FLAGS });
    if (words.length > 0) throw new Failure("Each argument must be a flag.");
    return { file: block.file, flags: settingsIn(flags) };
  } catch (error) {
    throw error instanceof Failure ? new Failure(`The args in ${block.file} are wrong. ${error.message}`) : error;
  }
}

/** The flags that the CLIs pass, or else those that `install` wrote: TF_CLI_CONFIG_FILE must not hide them from git. */
export async function withInstalledSettings(typed: Settings, io: Io): Promise<Settings> {
  const installed =
    (await installedSettings(io)) ?? (configOverride(io) && (await installedSettings(withoutOverride(io))));
  return overlay(installed?.flags, typed);
}

/** Typed settings win. A typed folder replaces the shared ones too, so that it can be looked at by itself. */
export function overlay(installed: Settings | undefined, typed: Settings): Settings {
  const { "shared-paths": _, ...withoutShared } = installed ?? {};
  return { ...(typed["vault-path"] ? withoutShared : installed), ...settingsIn(typed) };
}

/** The CLIs print an error for a file that they cannot parse, and go on without it. */
export async function requireCliSyntax(file: string): Promise<void> {
  const text = await readText(file, "CLI configuration");
  if ((await Bun.file(file).slice(0, 1).bytes())[0] === 0xef) {
    throw new Failure(`${file} starts with a byte-order mark, so the CLIs ignore it.`, "Save it as UTF-8 without one.");
  }
  const helpers = parseHcl(text, file, { strict: true }).blocks("credentials_helper").flatMap(blocksIn);
  if (helpers.some(([, body]) => !body.all("args").every(Array.isArray))) {
    throw new Failure(`The args in ${file} are not a list, so the CLIs ignore that file.`, 'Write args = ["…"].');
  }
}
