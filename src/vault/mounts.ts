import * as v from "valibot";
import { Failure } from "../core/failure.ts";
import { matching } from "../core/http.ts";
import type { Vault } from "./client.ts";

export interface Mount {
  /** Without a final slash, and with `auth/` for a login method. */
  path: string;
  type: string;
  version: string | undefined;
  /** Tells this mount from any other, on any Vault. It is the same behind every address, Agent and proxy. */
  accessor: string | undefined;
}

const mountInfo = v.object({
  path: v.string(),
  type: v.string(),
  accessor: v.optional(v.string()),
  options: v.nullish(v.object({ version: v.optional(v.string()) })),
});

/** A Vault as state and messages name it. */
export function vaultName({ settings: { address, namespace } }: Vault): string {
  return namespace ? `${address} (namespace ${namespace})` : address;
}

const holds = (mount: string, path: string): boolean => `${path}/`.startsWith(`${mount}/`);

/** The mounts that Vault has described to this process. */
export class Mounts {
  readonly #known = new Map<string, Mount>();
  /** By a path's first segment. */
  readonly #firstLookups = new Map<string, Promise<unknown>>();

  /** The mount that holds a clean path. Any capability under the mount is enough to ask. */
  async holding(vault: Vault, path: string): Promise<Mount> {
    // Callers start together, and paths that begin alike mostly share a mount, so they wait for the first answer.
    const [start = ""] = path.split("/");
    const firstLookup = this.#firstLookups.get(start);
    if (firstLookup) await firstLookup;
    const known = this.#known.values().find((mount) => holds(mount.path, path));
    if (known) return known;
    const lookup = this.#lookUp(vault, path);
    if (!firstLookup)
      this.#firstLookups.set(
        start,
        lookup.catch(() => {}),
      );
    return lookup;
  }

  async #lookUp(vault: Vault, path: string): Promise<Mount> {
    const mount = await describeMount(vault, path);
    this.#known.set(mount.path, mount);
    return mount;
  }
}

async function describeMount(vault: Vault, path: string): Promise<Mount> {
  const reply = await vault.read(`sys/internal/ui/mounts/${path}`);
  const found = matching(reply, 200, v.object({ data: mountInfo }))?.data;
  if (!found) {
    const failure = reply.failure({ uncertain: false });
    if (failure.code !== "denied") throw failure;
    throw new Failure(
      `Vault has no mount at ${path}, or denies your token all access to it.`,
      `Check the path against \`vault ${path.startsWith("auth/") ? "auth" : "secrets"} list\`, the namespace, and your policy.`,
      { code: "denied" },
    );
  }
  // Vault leaves auth/ out of a login method's path, and Vault Enterprise may put the namespace in front.
  const prefix = path.startsWith("auth/") ? "auth/" : "";
  const names = found.path.split("/").filter(Boolean);
  const mountPath = names.map((_, at) => prefix + names.slice(at).join("/")).find((name) => holds(name, path));
  if (!mountPath) {
    throw new Failure(
      `Vault names ${found.path} as the mount of ${path}, which lies outside it.`,
      "Give the namespace apart from the path.",
    );
  }
  return { path: mountPath, type: found.type, version: found.options?.version, accessor: found.accessor };
}

/** The login method that has this accessor now, among those that the token may use. */
export async function findAuthMount(vault: Vault, accessor: string): Promise<Mount | undefined> {
  const listing = v.object({ data: v.object({ auth: v.record(v.string(), v.omit(mountInfo, ["path"])) }) });
  const { auth } = (await vault.read("sys/internal/ui/mounts")).body(listing).data;
  const [path, found] = Object.entries(auth).find(([, mount]) => mount.accessor === accessor) ?? [];
  return found && { path: `auth/${path}`.replace(/\/$/, ""), type: found.type, version: undefined, accessor };
}
