import { createHash } from "node:crypto";
import { isObject } from "../../../core/text.ts";
import { mapValues } from "../../framework/values.ts";

/** Version 1 had no `serial` and no record of a server, and its two objects were not dynamic. */
export function migrateFromVersion1(stored: Record<string, unknown>): Record<string, unknown> {
  // State is migrated anew by each command until one saves it, so the serial must always come out the same.
  const digest = createHash("sha256").update(`${stored.id} ${stored.created_at}`).digest();
  const serial = digest.readUInt32BE() >>> 1 || 1;
  return { ...stored, serial, vault_wrap: asDynamic(stored.vault_wrap), vault_kv: asDynamic(stored.vault_kv) };
}

function asDynamic(value: unknown): unknown {
  return isObject(value) ? { type: ["object", mapValues(value, () => "string")], value } : null;
}
