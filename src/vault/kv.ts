import * as v from "valibot";
import { conceal } from "../core/conceal.ts";
import { matching, serverTime } from "../core/http.ts";
import { isObject } from "../core/text.ts";
import { parseDuration } from "../core/time.ts";
import { type CustomMetadata, isGuarded } from "./claims.ts";
import type { Vault } from "./client.ts";
import type { KvPath } from "./kv-path.ts";

export type JsonObject = Record<string, unknown>;

const customMetadata = v.nullish(v.record(v.string(), v.string()), {});
/** Vault writes "" for none. Under `delete_version_after`, a live version has one in the future. */
const deletionTime = v.pipe(
  v.optional(v.string(), ""),
  v.transform((time) => time || undefined),
);
const versionReply = v.object({
  version: v.number(),
  created_time: v.optional(v.string(), ""),
  deletion_time: deletionTime,
  custom_metadata: customMetadata,
});
const secretReply = v.object({
  data: v.object({
    // Not a record schema, which would drop keys such as __proto__.
    data: v.nullable(v.custom<JsonObject>(isObject)),
    metadata: versionReply,
  }),
});
const writeReply = v.object({ data: versionReply });
const metadataReply = v.object({
  data: v.object({
    current_version: v.number(),
    current_metadata_version: v.optional(v.number()),
    delete_version_after: v.optional(v.string(), ""),
    custom_metadata: customMetadata,
    versions: v.nullish(
      v.record(v.string(), v.object({ created_time: v.string(), deletion_time: deletionTime, destroyed: v.boolean() })),
      {},
    ),
  }),
});

export interface StoredSecret {
  /** Absent only on Vault's own word that there is nothing. */
  data?: JsonObject;
  /** The current version, live or not, for check-and-set. */
  version: number;
  byProvider: boolean;
  /** When `delete_version_after` will delete a live version. */
  deletesAt?: string;
}

export async function readSecret(vault: Vault, path: KvPath): Promise<StoredSecret> {
  const reply = await vault.read(path.api("data"), { confidential: true });
  if (reply.absent) return { version: 0, byProvider: false };
  const live = matching(reply, 200, secretReply)?.data;
  if (live?.data) return { data: conceal(live.data), ...toVersion(live.metadata) };
  const deleted = matching(reply, 404, secretReply)?.data;
  if (deleted?.data === null) return { version: deleted.metadata.version, byProvider: false };
  throw reply.failure();
}

export interface Version {
  version: number;
  writtenAt: string;
  byProvider: boolean;
  /** When the version was deleted, or when `delete_version_after` will delete it. */
  deletesAt?: string;
}

function toVersion(reply: v.InferOutput<typeof versionReply>): Version {
  const { version, created_time: writtenAt, deletion_time: deletesAt, custom_metadata: custom } = reply;
  return { version, writtenAt, deletesAt, byProvider: isGuarded(custom, version, writtenAt) };
}

/** Writes the version after `current`. Gives `undefined` if another write got there first. */
export async function writeSecret(
  vault: Vault,
  path: KvPath,
  data: JsonObject,
  { current, repeatable }: { current: number; repeatable: boolean },
): Promise<(Version & { custom: CustomMetadata }) | undefined> {
  const body = { data, options: { cas: current } };
  const reply = await vault.write(path.api("data"), body, { repeatable, confidential: true });
  const written = matching(reply, 200, writeReply)?.data;
  if (written) return { ...toVersion(written), custom: written.custom_metadata };
  if (reply.status === 400 && reply.says(/did not match the current version/)) return undefined;
  throw reply.failure();
}

/** Removes the secret with every version. */
export async function deleteSecret(vault: Vault, path: KvPath): Promise<void> {
  (await vault.delete(path.api("metadata"))).requireEmpty();
}

export async function destroyVersion(vault: Vault, path: KvPath, version: number): Promise<void> {
  const args = { mount_point: path.mount, path: path.key, versions: [version] };
  (await vault.command("destroySecretVersions", args, { repeatable: true })).requireEmpty();
}

export interface Metadata {
  /** 0 when nothing was ever written. */
  current: number;
  versions: Map<number, Version & { live: boolean; destroyed: boolean }>;
  custom: CustomMetadata;
  /** The secret's own `delete_version_after` in seconds, or 0. */
  deleteAfter: number;
  /** The metadata's own version, which only OpenBao keeps. */
  revision?: number;
  /** Vault's clock at the read. */
  now: number;
}

/** All about a secret but its data, so that no read on `data/` is needed. `fresh` is as for any request. */
export async function readMetadata(vault: Vault, path: KvPath, { fresh = false } = {}): Promise<Metadata> {
  const reply = await vault.read(path.api("metadata"), { fresh });
  const now = serverTime(reply) ?? vault.now();
  if (reply.absent) return { current: 0, versions: new Map(), custom: {}, deleteAfter: 0, now };
  const found = reply.body(metadataReply).data;
  const versions = Object.entries(found.versions).map(([number, entry]) => {
    const version = toVersion({ ...entry, version: Number(number), custom_metadata: found.custom_metadata });
    const deleted = entry.destroyed || Date.parse(version.deletesAt ?? "") <= now;
    return [version.version, { ...version, live: !deleted, destroyed: entry.destroyed }] as const;
  });
  return {
    current: found.current_version,
    versions: new Map(versions),
    custom: found.custom_metadata,
    deleteAfter: parseDuration(found.delete_version_after) ?? 0,
    revision: found.current_metadata_version,
    now,
  };
}

/** Replaces the whole of `custom_metadata`. Only OpenBao refuses the write if that has changed since `before`. */
export async function writeCustomMetadata(
  vault: Vault,
  path: KvPath,
  before: Metadata,
  custom: CustomMetadata,
): Promise<void> {
  const write = (revision: number | undefined) =>
    vault.write(path.api("metadata"), { custom_metadata: custom, metadata_cas: revision }, { repeatable: true });
  let reply = await write(before.revision);
  // A secret that does not exist yet shows no revision, and its mount may demand one.
  if (reply.says(/metadata check-and-set parameter required/)) reply = await write(0);
  reply.requireEmpty();
}

/** A mount's `delete_version_after` in seconds, or 0. Undefined if Vault does not show it, as under most policies. */
export async function readMountDeleteAfter(vault: Vault, mount: string): Promise<number | undefined> {
  const config = v.object({ data: v.object({ delete_version_after: v.string() }) });
  const text = matching(await vault.read(`${mount}/config`), 200, config)?.data.delete_version_after;
  return text === undefined ? undefined : (parseDuration(text) ?? 0);
}
