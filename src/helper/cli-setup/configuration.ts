import { Failure } from "../../core/failure.ts";
import { readIfPresent } from "../../core/files.ts";
import { parseHcl } from "../../core/hcl.ts";
import { type HelperBlock, helperBlocksIn } from "./installed-settings.ts";
import type { Places } from "./places.ts";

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

/** `file` was found in a folder's listing, so its name is safe to show. */
async function readConfigFile(file: string): Promise<string> {
  const text = await readIfPresent(file, "CLI configuration");
  if (text !== undefined) return text;
  throw new Failure(`${file} is a link to a file that does not exist.`, "Correct the link, or remove it.");
}

export async function readConfiguration(places: Places[]): Promise<Configuration> {
  const found: Configuration = { helpers: [], credentials: [], installations: [], pluginCaches: [] };
  for (const file of new Set(places.flatMap(({ configFiles }) => configFiles))) {
    const root = parseHcl(await readConfigFile(file), file);
    found.helpers.push(...helperBlocksIn(root, file));
    for (const [host] of root.blocks("credentials").flatMap((block) => block.children()))
      found.credentials.push({ file, host });
    for (const block of root.blocks("provider_installation")) {
      const methods = block.children().map(([type, body]) => ({
        type,
        path: body.texts("path")[0],
        include: body.texts("include"),
        exclude: body.texts("exclude"),
      }));
      found.installations.push({ file, methods });
    }
    for (const path of root.texts("plugin_cache_dir")) found.pluginCaches.push({ file, path });
  }
  return found;
}

/** The CLIs print an error for a file that they cannot parse, and go on without it. */
export async function requireCliSyntax(file: string): Promise<void> {
  const text = await readConfigFile(file);
  if ((await Bun.file(file).slice(0, 1).bytes())[0] === 0xef) {
    throw new Failure(`${file} starts with a byte-order mark, so the CLIs ignore it.`, "Save it as UTF-8 without one.");
  }
  const helpers = parseHcl(text, file, { strict: true })
    .blocks("credentials_helper")
    .flatMap((block) => block.children());
  if (helpers.some(([, body]) => !body.all("args").every(Array.isArray))) {
    throw new Failure(`The args in ${file} are not a list, so the CLIs ignore that file.`, 'Write args = ["…"].');
  }
}
