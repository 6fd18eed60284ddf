import { accessSync, constants } from "node:fs";
import { dirname } from "node:path";
import { Failure } from "../../core/failure.ts";
import { platformName } from "../../core/platform.ts";
import { NAME } from "../flags.ts";
import type { Io } from "../io.ts";
import { readConfiguration, requireCliSyntax } from "./configuration.ts";
import { configOverride } from "./override.ts";
import { bothPlaces, namesIn, type Places, pathsOf } from "./places.ts";

const INSTALL = `Run \`${NAME} install --vault-path=MOUNT/FOLDER\`.`;

/** Both CLIs, unless Terraform is not on PATH and only OpenTofu has configuration of its own. */
export function clisInUse(io: Io): Places[] {
  const [tofu, terraform] = bothPlaces(io);
  const hasMainFile = ({ configFiles, configFolder }: Places): boolean =>
    configFiles.some((file) => dirname(file) !== configFolder);
  const tofuOnly = tofu.configFolder !== terraform.configFolder || (hasMainFile(tofu) && !hasMainFile(terraform));
  return tofuOnly && !Bun.which("terraform", { PATH: io.env.PATH }) ? [tofu] : [tofu, terraform];
}

/** The executable of our name that this CLI will run. It fails if the CLI will run none. */
export async function activeHelper(place: Places, io: Io): Promise<string> {
  const [helper, second] = (await readConfiguration([place])).helpers;
  if (!helper) {
    const override = configOverride(io);
    if (!override) throw new Failure("No credentials_helper is configured, so a login writes plain text.", INSTALL);
    throw new Failure(
      `${override.name} names a file that configures no helper, and hides all others.`,
      `Unset it, or add the block that \`${NAME} install\` prints to that file.`,
    );
  }
  if (second)
    throw new Failure(`Both ${helper.file} and ${second.file} configure a helper.`, "Remove one of the blocks.");
  if (helper.name !== "vault") {
    throw new Failure(`${helper.file} configures the helper "${helper.name}".`, `Remove that block. ${INSTALL}`);
  }
  await requireCliSyntax(helper.file);
  const [executable] = helperExecutables(place, io);
  if (!executable) throw new Failure("The helper is configured but missing, so a login writes plain text.", INSTALL);
  try {
    accessSync(executable, constants.X_OK);
  } catch {
    throw new Failure(`${executable} cannot be run.`, `Make it executable, or remove it. ${INSTALL}`);
  }
  return executable;
}

/** Every executable of our name that a CLI would consider, the one that it runs first. */
export function helperExecutables({ pluginFolders }: Places, io: Io): string[] {
  const { join } = pathsOf(io);
  const pattern = new RegExp(`^${NAME}(?:_v(.*?)(?:_x\\d+)?)?(?:\\.exe)?$`);
  return pluginFolders
    .flatMap((folder) => [folder, join(folder, platformName(io))])
    .flatMap((folder) => namesIn(folder).map((name) => ({ path: join(folder, name), match: pattern.exec(name) })))
    .filter(({ match }) => match)
    .map(({ path, match }) => ({ path, version: /^\d+\.\d+\.\d+/.exec(match?.[1] ?? "")?.[0] ?? "0.0.0" }))
    .sort((a, b) => Bun.semver.order(b.version, a.version))
    .map(({ path }) => path);
}
