import { existsSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { errorCode, Failure } from "../../core/failure.ts";
import { hclString } from "../../core/hcl.ts";
import { VERSION } from "../../core/version.ts";
import { locate } from "../../vault/kv-path.ts";
import { helperExecutables, readConfiguration, withInstalledFlags } from "../cli-setup/configuration.ts";
import {
  bothPlaces,
  type CliName,
  configOverride,
  namesIn,
  pathsOf,
  platformName,
  tfrcFilesIn,
} from "../cli-setup/places.ts";
import { type Receipt, readReceipt, writeReceipt } from "../cli-setup/receipt.ts";
import { writeAtomically } from "../cli-setup/write-atomically.ts";
import { type Flags, NAME } from "../flags.ts";
import { HostFilter } from "../hosts.ts";
import type { Io } from "../io.ts";
import { folderPath, verifiedFolder, withVault } from "../store.ts";
import type { Command } from "./command.ts";

interface Target {
  clis: CliName[];
  configFolder: string;
  pluginFolder: string;
}

interface File {
  label: string;
  path: string;
  content: Uint8Array;
  mode: number;
}

export const install: Command = {
  description: "Install the helper and the providers beside it for OpenTofu and Terraform",
  async run({ flags: typed, io, screen }) {
    const target = chooseTarget(io);
    const configFile = pathsOf(io).join(target.configFolder, `${NAME}.tfrc`);
    const places = bothPlaces(io).filter(({ cli }) => target.clis.includes(cli));
    const override = configOverride(io);
    if (override && resolve(override.value) !== configFile) {
      throw new Failure(
        `${override.name} makes the CLIs read ${override.value} alone, which would hide the helper's configuration. ` +
          "Unset it, or add a credentials_helper block to that file yourself.",
      );
    }
    const { helpers, credentials } = await readConfiguration(places);
    const other = helpers.find(({ file }) => resolve(file) !== configFile);
    if (other) {
      throw new Failure(
        `${other.file} already configures the credentials helper "${other.name}", and the CLIs allow only one. Remove that block, then run install again.`,
      );
    }

    const receipt = (await readReceipt(target.configFolder)) ?? { files: [], folders: [] };
    const executables = await executablesToInstall(target, receipt, io);
    const rival = places.flatMap((place) => helperExecutables(place, io)).find((path) => path !== executables[0]?.path);
    if (rival) {
      throw new Failure(`The CLIs may run ${rival} in the place of this helper. Remove it, then run install again.`);
    }
    if (existsSync(configFile) && !receipt.files.includes(configFile)) throw notOurs(configFile);

    screen.progress("Checking the path with Vault");
    // With a path, the flags are a whole set. Without one, they amend those that are installed.
    const flags = await verifiedFlags(typed["vault-path"] ? typed : await withInstalledFlags(typed, io), io);
    // The configuration comes last: the CLIs ignore a configured helper that is missing, and write plain text.
    const files = [
      ...executables,
      { label: "configuration", path: configFile, content: configuration(flags), mode: 0o644 },
    ];
    const written = await writeFiles(files, target, receipt);

    await screen.print(
      ...screen.table(
        files.map((file) => ({
          mood: "good",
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
};

function chooseTarget(io: Io): Target {
  const [tofu, terraform] = bothPlaces(io);
  const [shared = "", xdg] = tofu.pluginFolders;
  // OpenTofu stops reading its XDG folder once ~/.terraform.d exists.
  if (tofu.configFolder === terraform.configFolder || tfrcFilesIn(tofu.configFolder, io).length === 0) {
    return { clis: ["OpenTofu", "Terraform"], configFolder: terraform.configFolder, pluginFolder: shared };
  }
  if (xdg) return { clis: ["OpenTofu"], configFolder: tofu.configFolder, pluginFolder: xdg };
  throw new Failure(
    `Creating ${terraform.configFolder} would hide ${tofu.configFolder} from OpenTofu, and without XDG_DATA_HOME it finds plugins nowhere else. ` +
      'Add export XDG_DATA_HOME="$HOME/.local/share" to your shell\'s profile, or move your .tfrc files there. Then run install again.',
  );
}

/** The helper first, then each provider that lies beside it. */
async function executablesToInstall({ pluginFolder }: Target, receipt: Receipt, io: Io): Promise<File[]> {
  const { join } = pathsOf(io);
  const suffix = io.platform === "win32" ? ".exe" : "";
  const copy = async (label: string, from: string, path: string): Promise<File> => ({
    label,
    path,
    content: await Bun.file(from).bytes(),
    mode: 0o755,
  });

  const helper = await copy("helper", io.executable, join(pluginFolder, NAME + suffix));
  if (!receipt.files.includes(helper.path) && (await differs(helper))) throw notOurs(helper.path);
  const files = [helper];
  const clashes: string[] = [];
  for (const name of namesIn(dirname(io.executable))) {
    const [, type, version = VERSION] =
      /^terraform-provider-(keenauth|sealed)(?:_v(\d+\.\d+\.\d+))?(?:\.exe)?$/.exec(name) ?? [];
    if (!type) continue;
    const folder = join(pluginFolder, "terraform.local", "local", type, version, platformName(io));
    const provider = await copy(
      `${type} provider`,
      join(dirname(io.executable), name),
      join(folder, `terraform-provider-${type}_v${version}${suffix}`),
    );
    if (await differs(provider)) clashes.push(`  ${folder}`);
    files.push(provider);
  }
  if (clashes.length > 0) {
    throw new Failure(
      "A provider of the same version is already installed with other bytes, and lock files record those. Nothing was changed. " +
        `To replace it, remove its folder, run install again, and renew its entry in each .terraform.lock.hcl:\n${clashes.join("\n")}`,
    );
  }
  return files;
}

async function differs({ path, content }: File): Promise<boolean> {
  return existsSync(path) && Buffer.compare(await Bun.file(path).bytes(), content) !== 0;
}

function notOurs(path: string): Failure {
  return new Failure(`${path} exists, and install did not write it. Move it away, then run install again.`);
}

/** The flags to record. Address and namespace are pinned, so that a shell pointed elsewhere cannot divert a login. */
function verifiedFlags(flags: Flags, io: Io): Promise<Flags> {
  const path = folderPath(flags, io);
  new HostFilter(flags.hosts);
  return withVault(flags, io, async (vault) => {
    await verifiedFolder(vault, path);
    const { address, namespace } = vault.settings;
    const files = Object.entries(flags).filter(([name]) => /-file$|^ca-cert$/.test(name));
    return {
      ...flags,
      ...Object.fromEntries(files.map(([name, file]) => [name, resolve(file)])),
      // Located again as it was written, since a template must stay one.
      "vault-path": (await locate(vault, path)).api("data"),
      address,
      namespace,
    };
  });
}

function configuration(flags: Flags): Uint8Array {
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

/** The receipt is written first, so that an interrupted run can be repeated or uninstalled. */
async function writeFiles(files: File[], { configFolder }: Target, receipt: Receipt): Promise<File[]> {
  const changed: File[] = [];
  for (const file of files) if (!existsSync(file.path) || (await differs(file))) changed.push(file);
  const missingAbove = (path: string): string[] =>
    existsSync(dirname(path)) ? [] : [...missingAbove(dirname(path)), dirname(path)];
  const folders = changed.flatMap(({ path }) => missingAbove(path));
  const makeFolder = (folder: string) =>
    mkdir(folder, { recursive: true }).catch((error: unknown) => {
      throw new Failure(`Cannot create ${folder}: ${errorCode(error)}. Check its parent's permissions.`);
    });

  await makeFolder(configFolder);
  await writeReceipt(configFolder, {
    files: [...new Set([...receipt.files, ...changed.map(({ path }) => path)])],
    folders: [...new Set([...receipt.folders, ...folders])],
  });
  for (const { path, content, mode } of changed) {
    await makeFolder(dirname(path));
    await writeAtomically(path, content, mode);
  }
  return changed;
}
