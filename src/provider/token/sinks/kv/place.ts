// Where a token lies in KV, and whether the settings still lead there.
import { asFailure, Failure, failedWith } from "../../../../core/failure.ts";
import type { Vault } from "../../../../vault/client.ts";
import { type Metadata, readMetadata } from "../../../../vault/kv.ts";
import { cleanPath, type KvPath, locate } from "../../../../vault/kv-path.ts";
import { vaultName } from "../../../../vault/mounts.ts";
import type { Values } from "../../../framework/values.ts";
import type { TokenState } from "../../attributes.ts";
import type { Context } from "../../context.ts";

/** A failure that will still hold at apply, so that a plan can give it. */
export class Refusal extends Failure {}

/** The settings lead to another Vault or mount than the one that holds the token. */
export class WrongVault extends Refusal {}

export interface Place {
  vault: Vault;
  path: KvPath;
  server: string;
  accessor: string | null;
}

/** What state says of a delivered token. `server` and `accessor` are null in version 1, until a refresh finds it. */
export interface KvRecord {
  path: string;
  version: number;
  writtenAt: string | null;
  server: string | null;
  accessor: string | null;
}

export function recordIn(values: Values): KvRecord | undefined {
  const state = values as TokenState;
  if (!state.vault_kv || !state.vault_kv_version) return undefined;
  return {
    path: state.vault_kv.path,
    version: state.vault_kv_version,
    writtenAt: state.vault_kv_written_at,
    server: state.vault_kv_server,
    accessor: state.vault_kv_mount_accessor,
  };
}

export function placeAttributes({ server, accessor }: Place): Values {
  return { vault_kv_server: server, vault_kv_mount_accessor: accessor };
}

export async function findPlace(context: Context, text: string): Promise<Place> {
  const vault = await context.vault();
  const path = await locate(vault, cleanPath(text)).catch((error: unknown) => {
    throw failedWith(error, "not-kv2") ? new Refusal(error.problem, error.cure) : error;
  });
  if (!path.key) throw new Refusal(`${path} is a mount, not a secret.`, "Add the secret's name to vault_kv.path.");
  const { accessor = null } = await vault.mountOf(path.mount);
  return { vault, path, server: vaultName(vault), accessor };
}

/** The recorded version. Numbers start again once a secret's metadata is deleted, so the time must match too. */
export function ownVersion({ versions }: Metadata, record: KvRecord): ReturnType<Metadata["versions"]["get"]> {
  const found = versions.get(record.version);
  return found?.writtenAt === record.writtenAt ? found : undefined;
}

/** The metadata at a recorded place. That the token's version is missing is believed only from the recorded mount. */
export async function readRecorded(context: Context, record: KvRecord): Promise<{ place: Place; metadata: Metadata }> {
  const server = vaultName(await context.vault());
  let place: Place;
  let metadata: Metadata;
  try {
    place = await findPlace(context, record.path);
    metadata = await readMetadata(place.vault, place.path);
    // A standby may be behind.
    if (!ownVersion(metadata, record)) metadata = await readMetadata(place.vault, place.path, { fresh: true });
  } catch (error) {
    if (record.server === null || record.server === server) throw error;
    throw wrongVault(record, `${server}, where it cannot be looked up: ${asFailure(error).problem}`);
  }
  if (ownVersion(metadata, record) || record.accessor === null || record.accessor === place.accessor) {
    return { place, metadata };
  }
  throw wrongVault(record, `${server} (mount ${place.accessor}), which does not have it.`);
}

function wrongVault({ path, server, accessor }: KvRecord, now: string): WrongVault {
  return new WrongVault(
    `The token was written to ${path} at ${server} (mount ${accessor}). The settings now lead to ${now}`,
    "Point the provider at that Vault again. To move to the new one, destroy this resource with -target, then apply.",
  );
}
