import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { explain, Failure, printable } from "../../core/failure.ts";
import { helperExecutables } from "../cli-setup/active-helper.ts";
import { type Configuration, readConfiguration } from "../cli-setup/configuration.ts";
import { executablesToInstall, type File, notOurs, writeFiles } from "../cli-setup/installed-files.ts";
import { CONFIG_FILE, installedSettings, withInstalledSettings } from "../cli-setup/installed-settings.ts";
import { linksToInstall } from "../cli-setup/links.ts";
import { configOverride } from "../cli-setup/override.ts";
import { bothPlaces } from "../cli-setup/places.ts";
import { initProblems } from "../cli-setup/provider-search.ts";
import { readReceipt } from "../cli-setup/receipt.ts";
import { helperBlock, settingsToRecord } from "../cli-setup/recorded-settings.ts";
import { chooseTarget, type Target } from "../cli-setup/target.ts";
import { DOCKER_NAME, GIT_NAME, NAME, SETTINGS, type Settings, settingsIn } from "../flags.ts";
import type { Io } from "../io.ts";
import { defineCommand } from "./command.ts";
import type { Screen } from "./screen.ts";

export const install = defineCommand({
  meta: { description: "Install the helper and the providers beside it for OpenTofu and Terraform" },
  args: {
    offline: { type: "boolean", description: "Ask Vault nothing. Needs --address, and paths with data/ in them." },
    link: { valueHint: "DIR", description: `Also make ${GIT_NAME} and ${DOCKER_NAME} in this folder.` },
    ...SETTINGS,
  },
  async run({ flags, io, screen }) {
    const target = chooseTarget(io);
    const configFile = join(target.configFolder, CONFIG_FILE);
    // A file that a variable names is the only one that the CLIs read, and is not ours to edit.
    const override = configOverride(io);
    const overridden = override !== undefined && resolve(override.value) !== configFile;
    const places = bothPlaces(io).filter(({ cli }) => target.clis.includes(cli));
    const configuration = await readConfiguration(places);
    refuseOtherHelper(configuration, overridden ? override.value : configFile);

    const receipt = (await readReceipt(target.configFolder)) ?? { files: [], folders: [] };
    const { helper, providers } = await executablesToInstall(target, receipt, io);
    const links = linksToInstall(flags.link, helper, receipt, io);
    const rival = places.flatMap((place) => helperExecutables(place, io)).find((path) => path !== helper.path);
    if (rival) {
      throw new Failure(`The CLIs may run ${rival} in the place of this helper.`, "Remove it, then run install again.");
    }
    if (!overridden && existsSync(configFile) && !receipt.files.includes(configFile)) throw notOurs(configFile);

    screen.progress("Checking the path with Vault");
    // With a path, the flags are a whole set. Without one, they amend those that are installed.
    const typed = settingsIn(flags);
    const given = typed["vault-path"] ? typed : await withInstalledSettings(typed, io);
    const caFile = join(target.configFolder, `${NAME}.ca.pem`);
    const { settings, caBundle } = await settingsToRecord(given, { offline: Boolean(flags.offline), caFile }, io);
    const heading = `# Written by \`${NAME} install\`. Run it again to change a flag.`;
    const files = [
      helper,
      ...providers,
      ...links,
      ...(caBundle ? [textFile("CA", caFile, caBundle)] : []),
      // The configuration comes last: the CLIs ignore a configured helper that is missing, and write plain text.
      ...(overridden
        ? []
        : [textFile("configuration", configFile, [heading, ...helperBlock(settings), ""].join("\n"))]),
    ];
    const written = await writeFiles(files, target, receipt);

    const rows = files.map((file) => [written.includes(file) ? "Wrote" : "Kept", file.label, screen.path(file.path)]);
    const blockNeeded = overridden && !(await blockHolds(typed, settings, io));
    const paragraphs = [
      screen.table(rows.map((cells) => ({ status: "ok", cells }))),
      blockNeeded ? blockToAdd(override.name, settings, screen) : result(target, settings, screen),
      ...(await initProblems(places, io)).map((problem) => [screen.style("warning", explain(problem))]),
      ...(flags.link
        ? clientSettings(
            override ? `the file that ${override.name} names` : screen.path(join(target.configFolder, "oci.tfrc")),
          )
        : []),
      nextSteps(configuration, screen),
    ];
    await screen.print(paragraphs.map((lines) => lines.join("\n")).join("\n\n"));
    return 0;
  },
});

function refuseOtherHelper({ helpers }: Configuration, ourFile: string): void {
  const other = helpers.find(({ file, name }) => name !== "vault" || resolve(file) !== resolve(ourFile));
  if (!other) return;
  throw new Failure(
    `${other.file} already configures the credentials helper "${other.name}", and the CLIs allow only one.`,
    "Remove that block, then run install again.",
  );
}

function textFile(label: string, path: string, text: string): File {
  return { label, path, content: Buffer.from(text), mode: 0o644 };
}

/** Whether the CLIs read a block of ours that has each typed setting, as it was typed or as we would record it. */
async function blockHolds(typed: Settings, recorded: Settings, io: Io): Promise<boolean> {
  const block = (await installedSettings(io))?.settings;
  const names = Object.keys(typed) as (keyof Settings)[];
  return block !== undefined && names.every((name) => [typed[name], recorded[name]].includes(block[name]));
}

function blockToAdd(variable: string, settings: Settings, screen: Screen): string[] {
  return [
    screen.style("warning", `The CLIs read only the file that ${variable} names. They need this block in it:`),
    "",
    ...helperBlock(settings).map(printable),
  ];
}

function result({ clis }: Target, settings: Settings, screen: Screen): string[] {
  const folder = screen.style("bold", printable(settings["vault-path"] ?? ""));
  return [
    `${clis.join(" and ")} will keep tokens under ${folder} at ${settings.address}.`,
    ...(clis.includes("Terraform")
      ? []
      : ["Terraform is not set up: it needs ~/.terraform.d, which would hide your XDG configuration from OpenTofu."]),
  ];
}

function clientSettings(cliFile: string): string[][] {
  return [
    [
      "For git, add this to the end of ~/.gitconfig. The empty value keeps other helpers from saving a copy:",
      "[credential]",
      "  helper =",
      "  helper = vault",
    ],
    [
      `For OpenTofu's OCI modules and providers, add this to ${cliFile}:`,
      "oci_default_credentials {",
      '  docker_credentials_helper = "vault"',
      "}",
    ],
  ];
}

function nextSteps({ credentials }: Configuration, screen: Screen): string[] {
  return [
    "Next:",
    ...screen.table([
      ...(credentials.length > 0 ? [{ cells: [`  ${NAME} import`, "move your plain-text tokens into Vault"] }] : []),
      { cells: [`  ${NAME} doctor`, "check the whole set-up"] },
      { cells: ["  tofu login HOST", "store a new token"] },
    ]),
  ];
}
