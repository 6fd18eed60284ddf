import { Failure } from "../../core/failure.ts";
import { readText } from "../../core/files.ts";
import { Block, parseHcl } from "../../core/hcl.ts";
import { COMMON_FLAGS, parseCommandLine, SETTINGS, type Settings, settingsIn } from "../flags.ts";
import type { Io } from "../io.ts";
import { bothPlaces, configOverride, type Places } from "./places.ts";

export interface HelperBlock {
  file: string;
  name: string;
  args: string[];
}

/** What matters to us in the CLIs' configuration. It holds no token. */
export interface Configuration {
  helpers: HelperBlock[];
  credentials: { file: string; host: string }[];
  /** Each `provider_installation` block, with the folders that it searches. */
  installations: { file: string; mirrors: string[] }[];
}

export async function readConfiguration(places: Places[]): Promise<Configuration> {
  const found: Configuration = { helpers: [], credentials: [], installations: [] };
  const texts = (block: Block, key: string): string[] =>
    block
      .all(key)
      .flat()
      .filter((value) => typeof value === "string");
  for (const file of new Set(places.flatMap(({ configFiles }) => configFiles))) {
    const root = parseHcl(await readText(file, "CLI configuration"), file);
    const labelled = (type: string) => root.blocks(type).flatMap((block) => block.entries);
    for (const [name, body] of labelled("credentials_helper")) {
      const args = [body].flat().flatMap((block) => (block instanceof Block ? texts(block, "args") : []));
      found.helpers.push({ file, name, args });
    }
    for (const [host] of labelled("credentials")) found.credentials.push({ file, host });
    for (const block of root.blocks("provider_installation")) {
      found.installations.push({
        file,
        mirrors: block.blocks("filesystem_mirror").flatMap((mirror) => texts(mirror, "path")),
      });
    }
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
  const withoutOverride = { ...io, env: { ...io.env, TF_CLI_CONFIG_FILE: "", TERRAFORM_CONFIG: "" } };
  const installed = (await installedSettings(io)) ?? (configOverride(io) && (await installedSettings(withoutOverride)));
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
  parseHcl(text, file, { strict: true });
}
