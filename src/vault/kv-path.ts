import * as v from "valibot";
import { Failure } from "../core/failure.ts";
import type { Vault } from "./client.ts";

export const ENTITY_TEMPLATE = "{{identity.entity.id}}";

/** A secret or a folder in a KV v2 mount. */
export class KvPath {
  constructor(
    readonly mount: string,
    readonly key: string,
  ) {}

  child(name: string): KvPath {
    return new KvPath(this.mount, this.key ? `${this.key}/${name}` : name);
  }

  api(kind: "data" | "metadata" | "destroy"): string {
    return [this.mount, kind, this.key].filter(Boolean).join("/");
  }

  /** As `vault kv` takes it. */
  toString(): string {
    return [this.mount, this.key].filter(Boolean).join("/");
  }
}

/**
 * A path without its stray slashes, refused if it could lead anywhere but where it says. No error quotes the text,
 * which may be a secret that was given by mistake.
 */
export function cleanPath(text: string): string {
  const segments = text.trim().split("/").filter(Boolean);
  const path = segments.join("/");
  if (path === "" || segments.some((name) => /^\.\.?$|\p{Cc}/u.test(name)) || !path.isWellFormed()) {
    throw new Failure(
      "The text is not a Vault path.",
      `Write it as MOUNT/FOLDER, with no "." or ".." and no control character.`,
    );
  }
  if (/\{\{|\}\}/.test(path.replaceAll(ENTITY_TEMPLATE, ""))) {
    throw new Failure("The path holds an unknown template.", `The only one is ${ENTITY_TEMPLATE}.`);
  }
  return path;
}

/** Where a path says that its mount ends, by spelling out `data/`. Vault has not confirmed it. */
export function asSpelled(path: string): KvPath | undefined {
  const [, mount, key = ""] = /^(.+?)\/data(?:\/(.*))?$/.exec(path) ?? [];
  return mount ? new KvPath(mount, key) : undefined;
}

const tokenInfo = v.object({ data: v.object({ entity_id: v.string(), ttl: v.number(), display_name: v.string() }) });

export async function lookUpSelf(vault: Vault): Promise<v.InferOutput<typeof tokenInfo>["data"]> {
  return (await vault.command("tokenLookupSelf")).body(tokenInfo).data;
}

export async function expandEntity(vault: Vault, path: string): Promise<string> {
  if (!path.includes(ENTITY_TEMPLATE)) return path;
  const { entity_id: entity } = await lookUpSelf(vault);
  if (/^[\w-]+$/.test(entity)) return path.replaceAll(ENTITY_TEMPLATE, entity);
  throw new Failure(
    `The path holds ${ENTITY_TEMPLATE}, but your Vault token has no entity, as root tokens have none.`,
    "Run `vault login` as yourself.",
  );
}

/** Asks Vault which mount holds a clean path, and makes sure that it is KV v2. `data/` may be written or left out. */
export async function locate(vault: Vault, path: string): Promise<KvPath> {
  const mount = await vault.mountOf(path);
  if (mount.type !== "kv" && mount.type !== "generic") {
    throw new Failure(`${mount.path}/ is a ${mount.type} mount, not KV v2.`, "Choose a path in a KV v2 mount.", {
      code: "not-kv2",
    });
  }
  if (mount.version !== "2") {
    throw new Failure(
      `${mount.path}/ is a KV v1 mount, and KV v2 is needed.`,
      "Choose a path in a KV v2 mount, or ask the operator about `vault kv enable-versioning`.",
      { code: "not-kv2" },
    );
  }
  return new KvPath(mount.path, path.slice(mount.path.length + 1).replace(/^data(\/|$)/, ""));
}
