import { firstSet } from "../core/environment.ts";
import { Failure, failedWith } from "../core/failure.ts";
import { Again, withRetries } from "../core/retry.ts";
import { Vault } from "../vault/client.ts";
import { deleteSecret, type JsonObject, readSecret, type StoredSecret, writeSecret } from "../vault/kv.ts";
import { asSpelled, cleanPath, expandEntity, type KvPath, locate } from "../vault/kv-path.ts";
import { NAME, type Settings } from "./flags.ts";
import { type HostFilter, normalHost } from "./hosts.ts";
import type { Io } from "./io.ts";

export const PATH_VARIABLE = "TF_TOKEN_VAULT_PATH";

export function folderPath(flags: Settings, { env }: Io): string {
  const path = flags["vault-path"] ?? firstSet(env, PATH_VARIABLE)?.value;
  if (path) return cleanPath(path);
  throw new Failure(
    "No Vault folder is set.",
    `Pass --vault-path=MOUNT/FOLDER, set ${PATH_VARIABLE}, or run \`${NAME} install\`.`,
  );
}

/** Runs `work` with Vault. If that took a login, its token is revoked afterwards. */
export async function withVault<T>(flags: Settings, io: Io, work: (vault: Vault) => Promise<T>): Promise<T> {
  const vault = await Vault.open(flags, io);
  if (flags.auth && flags.auth !== "token") io.beforeSignal(() => vault.session.close());
  try {
    return await work(vault);
  } finally {
    await vault.session.close();
  }
}

/** The folder of this identity's secrets, in a mount that Vault confirms to be KV v2. */
export async function verifiedFolder(vault: Vault, path: string): Promise<KvPath> {
  return locate(vault, await expandEntity(vault, path));
}

/** The hosts that have a secret in the folder, live or deleted. */
export async function listHosts(vault: Vault, folder: KvPath, filter: HostFilter): Promise<string[]> {
  return (await vault.list(folder.api("metadata"))).filter((name) => normalHost(name) === name && filter.has(name));
}

/** A path that spells out `data/` is trusted, so that one request answers. The mount is checked if that one fails. */
export async function getCredentials(vault: Vault, path: string, host: string): Promise<JsonObject | undefined> {
  const expanded = await expandEntity(vault, path);
  const spelled = asSpelled(expanded);
  const read = async (folder: KvPath) => (await readSecret(vault, folder.child(host))).data;
  if (!spelled) return read(await locate(vault, expanded));
  try {
    return await read(spelled);
  } catch (error) {
    if (!failedWith(error, "denied", "wrong-path")) throw error;
    const folder = await locate(vault, expanded).catch((cause: unknown) => {
      throw failedWith(cause, "not-kv2") ? cause : error;
    });
    if (folder.api("data") === spelled.api("data")) throw error;
    return read(folder);
  }
}

/**
 * Writes with check-and-set, so that what `mayReplace` saw is what gets replaced.
 * Gives `false` if it declined.
 */
export function putCredentials(
  vault: Vault,
  path: KvPath,
  credentials: JsonObject,
  mayReplace: (stored: StoredSecret) => boolean,
): Promise<boolean> {
  let sent = false;
  return withRetries(vault.settings, { deadline: vault.deadline() }, async () => {
    const stored = await readSecret(vault, path);
    // A write that was repeated after a lost reply collides with itself.
    if (sent && Bun.deepEquals(stored.data, credentials, true)) return true;
    if (!mayReplace(stored)) return false;
    sent = true;
    const write = (current: number) => writeSecret(vault, path, credentials, { current, repeatable: true });
    const written = await write(stored.version);
    // A provider that failed half-way has left its record on that number, and would take the version for its own.
    if (written?.byProvider ? await write(written.version) : written) return true;
    return new Again(new Failure(`Others kept writing to ${path}, so nothing was stored.`, "Try again."), true);
  });
}

export async function storeCredentials(vault: Vault, path: KvPath, credentials: JsonObject): Promise<void> {
  if (!(await putCredentials(vault, path, credentials, (stored) => !stored.byProvider))) throw managedByProvider(path);
}

export async function forgetCredentials(vault: Vault, path: KvPath): Promise<void> {
  if ((await readSecret(vault, path)).byProvider) throw managedByProvider(path);
  await deleteSecret(vault, path);
}

function managedByProvider(path: KvPath): Failure {
  return new Failure(
    `${path} holds a token that a provider manages through vault_kv, so it was left alone.`,
    "Change or destroy that resource, or use a --vault-path of your own. If it is already gone, run `vault kv delete`.",
  );
}
