import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { activeHelper, clisInUse } from "../../cli-setup/active-helper.ts";
import { type Configuration, readConfiguration, requireCliSyntax } from "../../cli-setup/configuration.ts";
import { sameContent } from "../../cli-setup/installed-files.ts";
import type { Places } from "../../cli-setup/places.ts";
import { initProblems, needsRemoteMirror, providerFolder } from "../../cli-setup/provider-search.ts";
import { tokenVariables } from "../../cli-setup/token-variables.ts";
import { NAME } from "../../flags.ts";
import type { Io } from "../../io.ts";
import { cureForCredentialsIn } from "../../scan/cures.ts";
import type { Screen } from "../screen.ts";
import { type Check, failed, failedBy, noted, passed, someOf, warned } from "./check.ts";

/** Whether the CLIs will call the helper and find the providers. */
export async function checkClis(io: Io, screen: Screen): Promise<Check[]> {
  const places = clisInUse(io);
  const checks = checkFilesRead(places, screen);
  try {
    for (const file of new Set(places.flatMap(({ configFiles }) => configFiles))) await requireCliSyntax(file);
    for (const place of places) checks.push(await checkHelper(place, io, screen));
    const configuration = await readConfiguration(places);
    checks.push(
      ...checkRivals(configuration, io, screen),
      ...(await checkProviders(places, configuration, io, screen)),
    );
  } catch (error) {
    checks.push(failedBy("configuration", error));
  }
  return checks;
}

/** People often put a configuration file into a repository, where no CLI looks for one. */
function checkFilesRead(places: Places[], screen: Screen): Check[] {
  const read = places.flatMap(({ configFiles }) => configFiles.map((file) => resolve(file)));
  const unread = [".terraformrc", ".tofurc"]
    .map((name) => resolve(name))
    .filter((file) => existsSync(file) && !read.includes(file));
  const cure = "Move its settings into a file that is read, or name it in TF_CLI_CONFIG_FILE.";
  return [
    ...places.map(({ cli, configFiles }) =>
      noted(`${cli} reads`, configFiles.map((file) => screen.path(file)).join(", ") || "no configuration file"),
    ),
    ...unread.map((file) => warned("unread file", `No CLI reads ${screen.path(file)}.`, cure)),
  ];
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
  const checks = [...Map.groupBy(credentials, ({ file }) => file)].map(([file, entries]) =>
    failed(
      "plain-text tokens",
      `${screen.path(file)} outranks the helper for ${someOf(entries.map(({ host }) => host))}.`,
      cureForCredentialsIn(file),
    ),
  );
  const variables = tokenVariables(io.env).map(({ name }) => name);
  if (variables.length > 0) {
    checks.push(failed("token variables", `The environment outranks the helper: ${someOf(variables)}.`, "Unset them."));
  }
  return checks.length > 0 ? checks : [passed("plain-text tokens", "No file or variable outranks the helper.")];
}

async function checkProviders(
  places: Places[],
  configuration: Configuration,
  io: Io,
  screen: Screen,
): Promise<Check[]> {
  const problems = await initProblems(places, io);
  if (problems.length > 0) return problems.map((problem) => failedBy("providers", problem));
  const folder = places.map(providerFolder).find(Boolean);
  if (!folder) return [noted("providers", "None is installed in the plugin folder.")];
  if (!needsRemoteMirror(configuration, folder))
    return [passed("providers", screen.path(join(folder, "terraform.local", "local")))];
  const detail = "init will fail unless the mirror on the network has them, and doctor does not ask it.";
  return [warned("providers", detail, `Put them there, or add a filesystem_mirror for ${screen.path(folder)}.`)];
}
