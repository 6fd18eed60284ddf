import { accessSync, constants, existsSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { type Configuration, helperExecutables, readConfiguration } from "../../cli-setup/configuration.ts";
import { CREDENTIALS_FILE } from "../../cli-setup/credentials-file.ts";
import { bothPlaces, configOverride, type Places } from "../../cli-setup/places.ts";
import { NAME } from "../../flags.ts";
import type { Io } from "../../io.ts";
import { PATH_VARIABLE } from "../../store/credential-store.ts";
import type { Screen } from "../screen.ts";
import { type Check, failed, failedBy, noted, passed, warned } from "./check.ts";

const INSTALL = `Run \`${NAME} install --vault-path=MOUNT/FOLDER\`.`;

/** Whether the CLIs will call the helper and find the providers. */
export async function checkClis(io: Io, screen: Screen): Promise<Check[]> {
  const [tofu, terraform] = bothPlaces(io);
  // An XDG user of OpenTofu has no ~/.terraform.d, and Terraform matters only if it is there to be run.
  const tofuOnly = tofu.configFolder !== terraform.configFolder && !Bun.which("terraform", { PATH: io.env.PATH });
  const places = tofuOnly ? [tofu] : [tofu, terraform];
  const checks = places.map(({ cli, configFiles }) =>
    noted(`${cli} reads`, configFiles.map((file) => screen.path(file)).join(", ") || "no configuration file"),
  );
  const unread = [".terraformrc", ".tofurc"]
    .map((name) => resolve(name))
    .filter(
      (file) =>
        existsSync(file) && !places.some(({ configFiles }) => configFiles.some((read) => resolve(read) === file)),
    );
  for (const file of unread) {
    checks.push(
      warned(
        "unread file",
        `No CLI reads ${screen.path(file)}.`,
        "Move its settings into a file that is read, or name it in TF_CLI_CONFIG_FILE.",
      ),
    );
  }
  try {
    for (const place of places) checks.push(checkHelper(place, await readConfiguration([place]), io, screen));
    const configuration = await readConfiguration(places);
    checks.push(...checkRivals(configuration, io, screen), ...checkProviders(tofu, configuration, screen));
  } catch (error) {
    checks.push(failedBy("configuration", error));
  }
  return checks;
}

function checkHelper(place: Places, { helpers }: Configuration, io: Io, screen: Screen): Check {
  const name = `${place.cli} helper`;
  const [helper, second] = helpers;
  const override = configOverride(io);
  if (!helper) {
    return override
      ? failed(
          name,
          `${override.name} names a file that configures no helper, and hides all others.`,
          `Unset ${override.name}, or add the credentials_helper block to that file.`,
        )
      : failed(name, "No credentials_helper is configured, so a login writes plain text.", INSTALL);
  }
  if (second) {
    return failed(
      name,
      `Both ${screen.path(helper.file)} and ${screen.path(second.file)} configure a helper.`,
      "Remove one of the blocks.",
    );
  }
  if (helper.name !== "vault") {
    return failed(
      name,
      `${screen.path(helper.file)} configures the helper "${helper.name}".`,
      `Remove that block. ${INSTALL}`,
    );
  }
  const [executable] = helperExecutables(place, io);
  if (!executable) return failed(name, "The helper is configured but missing, so a login writes plain text.", INSTALL);
  try {
    accessSync(executable, constants.X_OK);
  } catch {
    return failed(name, `${screen.path(executable)} cannot be run.`, `Make it executable, or remove it. ${INSTALL}`);
  }
  if (Bun.file(executable).size === Bun.file(io.executable).size) return passed(name, screen.path(executable));
  return warned(
    name,
    `${screen.path(executable)} is another program or version than this one.`,
    `To use this one, run \`${NAME} install\`.`,
  );
}

/** Whatever the CLIs consult before the helper. */
function checkRivals({ credentials }: Configuration, io: Io, screen: Screen): Check[] {
  const some = (names: string[]): string =>
    names.slice(0, 5).join(", ") + (names.length > 5 ? ` and ${names.length - 5} more` : "");
  const checks = [...Map.groupBy(credentials, ({ file }) => file)].map(([file, entries]) =>
    failed(
      "plain-text tokens",
      `${screen.path(file)} outranks the helper for ${some(entries.map(({ host }) => host))}.`,
      basename(file) === CREDENTIALS_FILE
        ? `Run \`${NAME} import\`.`
        : "Remove its credentials blocks, then log in again.",
    ),
  );
  const variables = Object.keys(io.env).filter((name) => name.startsWith("TF_TOKEN_") && name !== PATH_VARIABLE);
  if (variables.length > 0) {
    checks.push(failed("token variables", `The environment outranks the helper: ${some(variables)}.`, "Unset them."));
  }
  return checks.length > 0 ? checks : [passed("plain-text tokens", "No file or variable outranks the helper.")];
}

function checkProviders({ pluginFolders }: Places, { installations }: Configuration, screen: Screen): Check[] {
  const holdsProviders = (folder: string): boolean => existsSync(join(folder, "terraform.local", "local"));
  const folder = pluginFolders.find(holdsProviders);
  if (!folder) return [noted("providers", "None is installed in the plugin folder.")];
  const [hiding] = installations.filter(({ mirrors }) => !mirrors.some(holdsProviders));
  if (!hiding) return [passed("providers", screen.path(join(folder, "terraform.local", "local")))];
  const cure = `Add filesystem_mirror { path = ${JSON.stringify(folder)} } to that block, and exclude "terraform.local/*/*" from direct.`;
  return [failed("providers", `The provider_installation block in ${screen.path(hiding.file)} hides them.`, cure)];
}
