import { existsSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { activeHelper, clisInUse } from "../../cli-setup/active-helper.ts";
import { type Configuration, readConfiguration } from "../../cli-setup/configuration.ts";
import { CREDENTIALS_FILE } from "../../cli-setup/credentials-file.ts";
import { sameContent } from "../../cli-setup/installed-files.ts";
import { bothPlaces, type Places } from "../../cli-setup/places.ts";
import { NAME } from "../../flags.ts";
import type { Io } from "../../io.ts";
import { PATH_VARIABLE } from "../../store/credential-store.ts";
import type { Screen } from "../screen.ts";
import { type Check, failed, failedBy, noted, passed, warned } from "./check.ts";

/** Whether the CLIs will call the helper and find the providers. */
export async function checkClis(io: Io, screen: Screen): Promise<Check[]> {
  const places = clisInUse(io);
  const [tofu] = bothPlaces(io);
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
    const configuration = await readConfiguration(places);
    for (const place of places) checks.push(await checkHelper(place, io, screen));
    checks.push(...checkRivals(configuration, io, screen), ...checkProviders(tofu, configuration, screen));
  } catch (error) {
    checks.push(failedBy("configuration", error));
  }
  return checks;
}

async function checkHelper(place: Places, io: Io, screen: Screen): Promise<Check> {
  const name = `${place.cli} helper`;
  try {
    const executable = await activeHelper(place, io);
    if (await sameContent(executable, io.executable)) return passed(name, screen.path(executable));
    const detail = `${screen.path(executable)} is another program or version than this one.`;
    return warned(name, detail, `To use this one, run \`${NAME} install\`.`);
  } catch (error) {
    return failedBy(name, error);
  }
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
