import { existsSync } from "node:fs";
import { isAbsolute, resolve } from "node:path";
import { Failure } from "../../core/failure.ts";
import { hclString } from "../../core/hcl.ts";
import { AUTH_METHODS, prepareLogin } from "../../vault/auth/login.ts";
import type { Vault } from "../../vault/client.ts";
import { asSpelled, locate } from "../../vault/kv-path.ts";
import { SETTINGS, type Settings } from "../flags.ts";
import type { Io } from "../io.ts";
import { CredentialStore } from "../store/credential-store.ts";

export interface Recorded {
  settings: Settings;
  /** What to write to `caFile`, when the CA in force is not one file already. */
  caBundle?: string;
}

/** The settings for the CLIs to pass. Address, namespace and CA are pinned, so that no shell can divert a login. */
export async function settingsToRecord(
  given: Settings,
  { offline, caFile }: { offline: boolean; caFile: string },
  io: Io,
): Promise<Recorded> {
  if (offline) requireOfflineSettings(given);
  const files = absoluteFiles(given, offline);
  // An image may get its CA only when it runs.
  const caComesLater = files["ca-cert"] !== undefined && !existsSync(files["ca-cert"]);
  await using store = new CredentialStore(caComesLater ? { ...given, "ca-cert": undefined } : given, io);
  const vault = await store.vault();
  // Without --auth this reads nothing, and only refuses the flags of a login, as each `get` would.
  if (!given.auth) await prepareLogin(given, vault.settings, io);
  const [own, ...shared] = offline ? store.paths.map(requireSpelled) : await verifiedPaths(store);
  const { address, namespace } = vault.settings;
  const ca = given["ca-cert"] ? {} : caInForce(vault, caFile);
  const { "shared-paths": _, ...others } = given;
  const settings = {
    ...others,
    ...files,
    ...(ca.path && { "ca-cert": ca.path }),
    ...(shared.length > 0 && { "shared-paths": shared.join(",") }),
    "vault-path": own,
    address,
    namespace,
  };
  return { settings, caBundle: ca.bundle };
}

/** Refuses what only Vault could have shown to be wrong, as far as it can be told without it. */
function requireOfflineSettings({ address, auth, role }: Settings): void {
  if (!address) throw new Failure("--offline needs --address.", "Give the address that the helper will use.");
  if (auth && !AUTH_METHODS.includes(auth)) {
    throw new Failure("--auth names no login method.", `Use one of ${AUTH_METHODS.join(", ")}.`);
  }
  if (auth === "kubernetes" && !role) throw new Failure("The kubernetes login needs a role.", "Set --role.");
}

function requireSpelled(path: string): string {
  if (asSpelled(path)) return path;
  throw new Failure("With --offline, each path must show where its mount ends.", "Write it as MOUNT/data/FOLDER.");
}

async function verifiedPaths(store: CredentialStore): Promise<string[]> {
  const vault = await store.vault();
  await Promise.all((await store.folders()).map((folder) => folder.locate()));
  // Located again as they were written, since a template must stay one.
  return Promise.all(store.paths.map(async (path) => (await locate(vault, path)).api("data")));
}

/** A value that names no file may be the secret itself, which must not be written down. */
function absoluteFiles(given: Settings, offline: boolean): Settings {
  const files = Object.entries(given).filter(([name]) => SETTINGS[name as keyof Settings].valueHint === "FILE");
  for (const [name, path] of files) {
    if (existsSync(path) || (offline && isAbsolute(path))) continue;
    const cure = offline ? "Give a file that comes later by its absolute path." : `Give its path with --${name}=FILE.`;
    throw new Failure(`The file (--${name}) does not exist.`, cure);
  }
  return Object.fromEntries(files.map(([name, path]) => [name, resolve(path)]));
}

function caInForce({ settings }: Vault, caFile: string): { path?: string; bundle?: string } {
  const source = settings.sources.find(({ setting }) => setting.startsWith("CA"));
  if (!source) return {};
  if (source.name.endsWith("_CACERT")) return { path: resolve(source.value) };
  return { path: caFile, bundle: settings.route.tls.ca?.join("") };
}

export function helperBlock(settings: Settings): string[] {
  const args = Object.entries(settings).map(([name, value]) => `    ${hclString(`--${name}=${value}`)},`);
  return ['credentials_helper "vault" {', "  args = [", ...args.sort(), "  ]", "}"];
}
