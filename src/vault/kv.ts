import * as v from "valibot";
import { matching } from "../core/http.ts";
import { isObject } from "../core/text.ts";
import type { Vault } from "./client.ts";
import type { KvPath } from "./kv-path.ts";

/** The `custom_metadata` key that lists the versions that providers wrote, or are about to: "3" or "3,4". */
const PROVIDER_VERSIONS = "terraform-provider-versions";

export type JsonObject = Record<string, unknown>;

const customMetadata = v.nullish(v.record(v.string(), v.string()), {});
const secretReply = v.object({
  data: v.object({
    // Not a record schema, which would drop keys such as __proto__.
    data: v.nullable(v.custom<JsonObject>(isObject)),
    metadata: v.object({ version: v.number(), custom_metadata: customMetadata }),
  }),
});
const writeReply = v.object({
  data: v.object({ version: v.number(), created_time: v.string(), custom_metadata: customMetadata }),
});
const metadataReply = v.object({
  data: v.object({
    current_version: v.number(),
    custom_metadata: customMetadata,
    versions: v.nullish(
      v.record(v.string(), v.object({ created_time: v.string(), deletion_time: v.string(), destroyed: v.boolean() })),
      {},
    ),
  }),
});

function providerVersions(custom: Record<string, string>): number[] {
  return custom[PROVIDER_VERSIONS]?.split(",").map(Number) ?? [];
}

export interface StoredSecret {
  /** Absent only on Vault's own word that there is nothing. */
  data?: JsonObject;
  /** The current version, live or not, for check-and-set. */
  version: number;
  byProvider: boolean;
}

export async function readSecret(vault: Vault, path: KvPath): Promise<StoredSecret> {
  const reply = await vault.call({ method: "GET", path: path.api("data"), confidential: true });
  if (reply.absent) return { version: 0, byProvider: false };
  const live = matching(reply, 200, secretReply)?.data;
  if (live?.data) {
    const { version, custom_metadata: custom } = live.metadata;
    return { data: live.data, version, byProvider: providerVersions(custom).includes(version) };
  }
  const deleted = matching(reply, 404, secretReply)?.data;
  if (deleted?.data === null) return { version: deleted.metadata.version, byProvider: false };
  throw reply.failure();
}

export interface Version {
  version: number;
  writtenAt: string;
  byProvider: boolean;
}

/** Writes the version after `current`. Gives `undefined` if another write got there first. */
export async function writeSecret(
  vault: Vault,
  path: KvPath,
  data: JsonObject,
  { current, repeatable }: { current: number; repeatable: boolean },
): Promise<Version | undefined> {
  const body = { data, options: { cas: current } };
  const reply = await vault.call({ method: "POST", path: path.api("data"), body, repeatable, confidential: true });
  const written = matching(reply, 200, writeReply)?.data;
  if (written) {
    const { version, created_time: writtenAt, custom_metadata: custom } = written;
    return { version, writtenAt, byProvider: providerVersions(custom).includes(version) };
  }
  if (reply.status === 400 && reply.says(/did not match the current version/)) return undefined;
  throw reply.failure();
}

/** Removes the secret with every version. */
export function deleteSecret(vault: Vault, path: KvPath): Promise<void> {
  return vault.perform({ method: "DELETE", path: path.api("metadata") });
}

export function destroyVersion(vault: Vault, path: KvPath, version: number): Promise<void> {
  return vault.perform({ method: "POST", path: path.api("destroy"), body: { versions: [version] }, repeatable: true });
}

export interface Metadata {
  /** 0 when nothing was ever written. */
  current: number;
  versions: Map<number, Version & { live: boolean }>;
  custom: Record<string, string>;
}

/** All about a secret but its data, so that no read on `data/` is needed. */
export async function readMetadata(vault: Vault, path: KvPath): Promise<Metadata> {
  const reply = await vault.call({ method: "GET", path: path.api("metadata") });
  if (reply.absent) return { current: 0, versions: new Map(), custom: {} };
  const found = matching(reply, 200, metadataReply)?.data;
  if (!found) throw reply.failure();
  const recorded = providerVersions(found.custom_metadata);
  const versions = Object.entries(found.versions).map(([number, { created_time, deletion_time, destroyed }]) => {
    const version = Number(number);
    // Under `delete_version_after`, a live version has a deletion time in the future.
    const live = !destroyed && !(Date.parse(deletion_time) <= vault.now());
    return [version, { version, writtenAt: created_time, live, byProvider: recorded.includes(version) }] as const;
  });
  return { current: found.current_version, versions: new Map(versions), custom: found.custom_metadata };
}

/** Records which versions are providers', and keeps the rest of `custom_metadata`. */
export function recordProviderVersions(
  vault: Vault,
  path: KvPath,
  { custom }: Metadata,
  versions: number[],
): Promise<void> {
  // Vault refuses an empty value, and no version is 0.
  const body = { custom_metadata: { ...custom, [PROVIDER_VERSIONS]: versions.join(",") || "0" } };
  return vault.perform({ method: "POST", path: path.api("metadata"), body, repeatable: true });
}
