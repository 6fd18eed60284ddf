import { existsSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { firstSet } from "../../core/environment.ts";
import { Failure } from "../../core/failure.ts";
import { hclString } from "../../core/hcl.ts";
import type { Io } from "../io.ts";
import { type Configuration, type InstallationMethod, readConfiguration } from "./configuration.ts";
import { namesIn, type Places } from "./places.ts";

/** The host and namespace of our providers. No registry is there. */
const SOURCE = ["terraform.local", "local"];
const PATTERN = '"terraform.local/*/*"';

const providersIn = (folder: string): string[] => namesIn(join(folder, ...SOURCE));

/** The plugin folder that holds our providers, if one does. */
export function providerFolder({ pluginFolders }: Places): string | undefined {
  return pluginFolders.find((folder) => providersIn(folder).length > 0);
}

/** What in these CLIs' configuration will make `init` fail on a provider, each said once. */
export async function initProblems(places: Places[], io: Io): Promise<Failure[]> {
  const problems: Failure[] = [];
  for (const place of places) {
    const configuration = await readConfiguration([place]);
    const folder = providerFolder(place);
    problems.push(...cacheProblems(configuration, folder, io), ...installationProblems(configuration, folder));
  }
  return [...new Map(problems.map((problem) => [problem.message, problem])).values()];
}

/** The folder in which `init` caches providers, and the variable or file that names it. */
export function pluginCache(
  { pluginCaches: [first] }: Configuration,
  { env }: Io,
): { name: string; value: string } | undefined {
  const expand = (path: string): string => path.replace(/\$(?:\{(\w+)\}|(\w+))/g, (_, a, b) => env[a ?? b] ?? "");
  const configured = first?.path ? { name: `plugin_cache_dir in ${first.file}`, value: expand(first.path) } : undefined;
  return firstSet(env, "TF_PLUGIN_CACHE_DIR") ?? configured;
}

function cacheProblems(configuration: Configuration, folder: string | undefined, io: Io): Failure[] {
  const cache = pluginCache(configuration, io);
  if (!folder || !cache || !existsSync(cache.value) || realpathSync(cache.value) !== realpathSync(folder)) return [];
  return [
    new Failure(
      `init will fail on our providers, since ${cache.name} makes their own folder the plugin cache.`,
      "Point it at a new folder, such as ~/.terraform.d/plugin-cache.",
    ),
  ];
}

function installationProblems({ installations }: Configuration, folder: string | undefined): Failure[] {
  const [block, second] = installations;
  if (!block) return [];
  if (second) {
    return [new Failure(`${second.file} has a second provider_installation block.`, `Merge it into ${block.file}'s.`)];
  }
  const willFail = (why: string, cure: string): Failure[] => [
    new Failure(`init will fail, since the provider_installation block in ${block.file} ${why}.`, cure),
  ];
  const missing = block.methods.find(({ type, path = "" }) => type === "filesystem_mirror" && !existsSync(path));
  if (missing) {
    return willFail(
      `names the mirror "${missing.path}", which does not exist`,
      "Create it, or give its absolute path.",
    );
  }
  if (!folder) return [];
  const exclusion = `exclude = [${PATTERN}] to direct`;
  for (const type of providersIn(folder)) {
    const methods = block.methods.filter((method) => serves(method, type));
    if (!methods.some((method) => mayHold(method, type))) {
      const mirror = `filesystem_mirror { path = ${hclString(folder)}, include = [${PATTERN}] }`;
      return willFail("hides our providers", `Add ${mirror} to it, and ${exclusion}.`);
    }
    // A host that cannot be reached is an error, even when a mirror has the provider.
    if (methods.some((method) => method.type === "direct")) {
      return willFail("asks terraform.local, which is no registry", `Add ${exclusion}.`);
    }
  }
  return [];
}

const isRemote = ({ type }: InstallationMethod): boolean => type === "network_mirror" || type === "oci_mirror";

/** Whether `init` can get one of our providers only from a mirror on the network. */
export function needsRemoteMirror({ installations: [block] }: Configuration, folder: string): boolean {
  const local = block?.methods.filter((method) => !isRemote(method));
  return providersIn(folder).some((type) => local?.every((method) => !serves(method, type) || !mayHold(method, type)));
}

function serves({ include, exclude }: InstallationMethod, type: string): boolean {
  const address = [...SOURCE, type];
  // A pattern of two parts is for the default registry.
  const matches = (pattern: string): boolean => {
    const parts = pattern.toLowerCase().split("/");
    return parts.length === 3 && parts.every((part, at) => part === "*" || part === address[at]);
  };
  return (include.length === 0 || include.some(matches)) && !exclude.some(matches);
}

/** A mirror on the network is not asked, so it may hold anything. */
function mayHold(method: InstallationMethod, type: string): boolean {
  if (method.type === "filesystem_mirror") return providersIn(method.path ?? "").includes(type);
  return isRemote(method);
}
