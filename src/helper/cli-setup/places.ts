import { existsSync, readdirSync } from "node:fs";
import { posix, win32 } from "node:path";
import { type Environment, homeOf } from "../../core/environment.ts";
import { errorCode, Failure } from "../../core/failure.ts";
import { configOverride } from "./override.ts";

export type CliName = "OpenTofu" | "Terraform";

/** Where one CLI looks for its configuration and plugins. */
export interface Places {
  cli: CliName;
  /** The folder of `*.tfrc` files and of `credentials.tfrc.json`. */
  configFolder: string;
  /** The files that the CLI reads, of those that exist. */
  configFiles: string[];
  pluginFolders: string[];
}

export function pathsOf({ platform }: Environment): typeof posix {
  return platform === "win32" ? win32 : posix;
}

export function namesIn(folder: string): string[] {
  try {
    return existsSync(folder) ? readdirSync(folder).sort() : [];
  } catch (error) {
    throw new Failure(`Cannot list ${folder}: ${errorCode(error)}.`, "Check that it is a folder that you may read.");
  }
}

export function tfrcFilesIn(folder: string, environment: Environment): string[] {
  const names = namesIn(folder).filter((name) => /\.tfrc(\.json)?$/.test(name));
  return names.map((name) => pathsOf(environment).join(folder, name));
}

export function placesOf(cli: CliName, environment: Environment): Places {
  const { join } = pathsOf(environment);
  const windows = environment.platform === "win32";
  const home = homeOf(environment);
  const base = windows ? environment.env.APPDATA || join(home, "AppData", "Roaming") : home;
  const shared = join(base, windows ? "terraform.d" : ".terraform.d");
  const rc = (name: string): string => join(base, windows ? `${name}.rc` : `.${name}rc`);
  const xdg = (variable: string, ...names: string[]): string[] => {
    const folder = cli === "OpenTofu" && !windows ? environment.env[variable] : undefined;
    return folder ? [join(folder, "opentofu", ...names)] : [];
  };

  const configFolder = existsSync(shared) ? shared : (xdg("XDG_CONFIG_HOME")[0] ?? shared);
  const mainFiles = [...(cli === "OpenTofu" ? [rc("tofu")] : []), rc("terraform"), ...xdg("XDG_CONFIG_HOME", "tofurc")];
  const override = configOverride(environment)?.value;
  const configFiles = override
    ? [override].filter(existsSync)
    : [...mainFiles.filter(existsSync).slice(0, 1), ...tfrcFilesIn(configFolder, environment)];
  return {
    cli,
    configFolder,
    configFiles,
    pluginFolders: [join(shared, "plugins"), ...xdg("XDG_DATA_HOME", "plugins")],
  };
}

export function bothPlaces(environment: Environment): [tofu: Places, terraform: Places] {
  return [placesOf("OpenTofu", environment), placesOf("Terraform", environment)];
}
