import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { Failure } from "../../core/failure.ts";
import { shownPath } from "../../core/files.ts";
import { hclString } from "../../core/hcl.ts";
import { locate } from "../../vault/kv-path.ts";
import { helperExecutables } from "../cli-setup/active-helper.ts";
import { readConfiguration, withInstalledSettings } from "../cli-setup/configuration.ts";
import { executablesToInstall, notOurs, writeFiles } from "../cli-setup/installed-files.ts";
import { bothPlaces, configOverride, pathsOf } from "../cli-setup/places.ts";
import { readReceipt } from "../cli-setup/receipt.ts";
import { chooseTarget } from "../cli-setup/target.ts";
import { NAME, SETTINGS, type Settings, settingsIn } from "../flags.ts";
import type { Io } from "../io.ts";
import { CredentialStore } from "../store/credential-store.ts";
import { defineCommand } from "./command.ts";

export const install = defineCommand({
  meta: { description: "Install the helper and the providers beside it for OpenTofu and Terraform" },
  args: SETTINGS,
  async run({ flags: typed, io, screen }) {
    const target = chooseTarget(io);
    const configFile = pathsOf(io).join(target.configFolder, `${NAME}.tfrc`);
    const places = bothPlaces(io).filter(({ cli }) => target.clis.includes(cli));
    const override = configOverride(io);
    if (override && resolve(override.value) !== configFile) {
      throw new Failure(
        `${override.name} makes the CLIs read ${shownPath(override.value)} alone, which would hide the helper's configuration.`,
        "Unset it, or add a credentials_helper block to that file yourself.",
      );
    }
    const { helpers, credentials } = await readConfiguration(places);
    const other = helpers.find(({ file }) => resolve(file) !== configFile);
    if (other) {
      throw new Failure(
        `${other.file} already configures the credentials helper "${other.name}", and the CLIs allow only one.`,
        "Remove that block, then run install again.",
      );
    }

    const receipt = (await readReceipt(target.configFolder)) ?? { files: [], folders: [] };
    const executables = await executablesToInstall(target, receipt, io);
    const rival = places.flatMap((place) => helperExecutables(place, io)).find((path) => path !== executables[0]?.path);
    if (rival) {
      throw new Failure(`The CLIs may run ${rival} in the place of this helper.`, "Remove it, then run install again.");
    }
    if (existsSync(configFile) && !receipt.files.includes(configFile)) throw notOurs(configFile);

    screen.progress("Checking the path with Vault");
    // With a path, the flags are a whole set. Without one, they amend those that are installed.
    const flags = await verifiedFlags(
      typed["vault-path"] ? settingsIn(typed) : await withInstalledSettings(typed, io),
      io,
    );
    // The configuration comes last: the CLIs ignore a configured helper that is missing, and write plain text.
    const files = [
      ...executables,
      { label: "configuration", path: configFile, content: configuration(flags), mode: 0o644 },
    ];
    const written = await writeFiles(files, target, receipt);

    await screen.print(
      ...screen.table(
        files.map((file) => ({
          status: "ok",
          cells: [written.includes(file) ? "Wrote" : "Kept", file.label, screen.path(file.path)],
        })),
      ),
      "",
      `${target.clis.join(" and ")} will keep tokens under ${screen.style("bold", flags["vault-path"] ?? "")} at ${flags.address}.`,
      ...(target.clis.includes("Terraform")
        ? []
        : ["Terraform is not set up: it needs ~/.terraform.d, which would hide your XDG configuration from OpenTofu."]),
      "",
      "Next:",
      ...screen.table([
        ...(credentials.length > 0 ? [{ cells: [`  ${NAME} import`, "move your plain-text tokens into Vault"] }] : []),
        { cells: [`  ${NAME} doctor`, "check the whole set-up"] },
        { cells: ["  tofu login HOST", "store a new token"] },
      ]),
    );
    return 0;
  },
});

/** The flags to record. Address and namespace are pinned, so that a shell pointed elsewhere cannot divert a login. */
async function verifiedFlags(flags: Settings, io: Io): Promise<Settings> {
  await using store = new CredentialStore(flags, io);
  const vault = await store.vault();
  await Promise.all((await store.folders()).map((folder) => folder.locate()));
  // Located again as they were written, since a template must stay one.
  const [own, ...shared] = await Promise.all(store.paths.map(async (path) => (await locate(vault, path)).api("data")));
  const { address, namespace } = vault.settings;
  const files = Object.entries(flags).filter(([name]) => /-file$|^ca-cert$/.test(name));
  return {
    ...flags,
    ...Object.fromEntries(files.map(([name, file]) => [name, resolve(file)])),
    ...(shared.length > 0 && { "shared-paths": shared.join(",") }),
    "vault-path": own,
    address,
    namespace,
  };
}

function configuration(flags: Settings): Uint8Array {
  const args = Object.entries(flags).map(([name, value]) => `    ${hclString(`--${name}=${value}`)},`);
  const lines = [
    `# Written by \`${NAME} install\`. Run it again to change a flag.`,
    'credentials_helper "vault" {',
    "  args = [",
    ...args.sort(),
    "  ]",
    "}",
    "",
  ];
  return Buffer.from(lines.join("\n"));
}
