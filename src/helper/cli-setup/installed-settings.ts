import { homeOf } from "../../core/environment.ts";
import { Failure } from "../../core/failure.ts";
import { readIfPresent } from "../../core/files.ts";
import { type Block, parseHcl } from "../../core/hcl.ts";
import { COMMON_FLAGS, NAME, parseCommandLine, SETTINGS, type Settings, settingsIn } from "../flags.ts";
import type { Io } from "../io.ts";
import { configOverride, withoutOverride } from "./override.ts";

/** The file in the CLIs' folder that `install` writes our block to. */
export const CONFIG_FILE = `${NAME}.tfrc`;

export interface HelperBlock {
  file: string;
  name: string;
  args: string[];
}

export function helperBlocksIn(root: Block, file: string): HelperBlock[] {
  const blocks = root.blocks("credentials_helper").flatMap((helpers) => helpers.children());
  return blocks.map(([name, body]) => ({ file, name, args: body.texts("args") }));
}

/** The settings that the CLIs pass to us, and the file that holds them. */
export async function installedSettings(io: Io): Promise<{ file: string; settings: Settings } | undefined> {
  const block = (await helperBlocks(io)).find(({ name }) => name === "vault");
  if (!block) return undefined;
  try {
    const { flags, words } = parseCommandLine(block.args, { ...SETTINGS, ...COMMON_FLAGS });
    if (words.length > 0) throw new Failure("Each argument must be a flag.");
    return { file: block.file, settings: settingsIn(flags) };
  } catch (error) {
    throw error instanceof Failure
      ? new Failure(`The args in ${block.file} are wrong. ${error.problem}`, error.cure)
      : error;
  }
}

/** `install`'s usual file is tried first, since a search of all the CLIs' files adds a tenth to git's `get`. */
async function helperBlocks(io: Io): Promise<HelperBlock[]> {
  const file = `${homeOf(io)}/.terraform.d/${CONFIG_FILE}`;
  const usual = io.platform !== "win32" && !configOverride(io);
  const text = usual ? await readIfPresent(file, "CLI configuration") : undefined;
  const blocks = text ? helperBlocksIn(parseHcl(text, file), file) : [];
  if (blocks.length > 0) return blocks;
  const [{ readConfiguration }, { bothPlaces }] = await Promise.all([
    import("./configuration.ts"),
    import("./places.ts"),
  ]);
  return (await readConfiguration(bothPlaces(io))).helpers;
}

/** The flags that the CLIs pass, or else those that `install` wrote: TF_CLI_CONFIG_FILE must not hide them from git. */
export async function withInstalledSettings(typed: Settings, io: Io): Promise<Settings> {
  const installed =
    (await installedSettings(io)) ?? (configOverride(io) && (await installedSettings(withoutOverride(io))));
  return overlay(installed?.settings, typed);
}

/** Typed settings win. A typed folder replaces the shared ones too, so that it can be looked at by itself. */
export function overlay(installed: Settings | undefined, typed: Settings): Settings {
  const { "shared-paths": _, ...withoutShared } = installed ?? {};
  return { ...(typed["vault-path"] ? withoutShared : installed), ...settingsIn(typed) };
}
