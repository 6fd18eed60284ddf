import { Failure } from "../../../core/failure.ts";
import type { Secret } from "../../../core/secret.ts";
import { readCapabilities } from "../../../vault/capabilities.ts";
import type { Vault } from "../../../vault/client.ts";
import { destroyVersion, type Metadata, readMetadata } from "../../../vault/kv.ts";
import { cleanPath, type KvPath, locate } from "../../../vault/kv-path.ts";
import type { Values } from "../../framework/values.ts";
import type { Context } from "../context.ts";
import { readFree, writeNext } from "./kv-write.ts";
import type { Sink } from "./sink.ts";

/** What readers of the path now get, from the point of view of one delivered token. */
export type Standing = "current" | "deleted" | "displaced by a provider" | "displaced by a stranger";

/** The plaintext goes into KV v2, and its version into state. */
export class KvSink implements Sink {
  constructor(
    private readonly target: { path: string; field: string },
    private readonly context: Context,
  ) {}

  /** The part of `check` that a plan can make, since it may run under a policy that cannot write. */
  async checkFree(): Promise<void> {
    const { vault, path } = await this.#locate();
    await readFree(vault, path);
  }

  async check(): Promise<void> {
    const { vault, path } = await this.#locate();
    const [data, metadata] = [path.api("data"), path.api("metadata")];
    // A token without the default policy may not ask, and finds out at the write.
    const [, lacking] = await Promise.all([
      readFree(vault, path),
      readCapabilities(vault, [data, metadata]).catch(() => undefined),
    ]);
    const missing = lacking?.([
      ["update", data],
      ["update", metadata],
      ["create", metadata],
    ]);
    if (missing) {
      throw new Failure(
        `Vault's policy lacks ${missing}.`,
        "Ask for the one that `terraform-credentials-vault policy --for=sink` prints.",
      );
    }
  }

  async deliver(token: Secret): Promise<Values> {
    const { vault, path } = await this.#locate();
    const { version, writtenAt } = await writeNext({ vault, path, field: this.target.field, token });
    return { vault_kv_version: version, vault_kv_written_at: writtenAt };
  }

  async withdraw(delivered: Values): Promise<void> {
    if (!delivered.vault_kv_version) return;
    const { vault, path } = await this.#locate();
    const own = ownVersion(await readMetadata(vault, path), delivered);
    if (own) await destroyVersion(vault, path, own.version);
  }

  async standing(delivered: Values): Promise<Standing> {
    const { vault, path } = await this.#locate();
    const metadata = await readMetadata(vault, path);
    const own = ownVersion(metadata, delivered);
    const current = metadata.versions.get(metadata.current);
    if (!current?.live) return "deleted";
    if (current === own) return "current";
    if (!current.byProvider) return "displaced by a stranger";
    return own?.live ? "displaced by a provider" : "deleted";
  }

  async #locate(): Promise<{ vault: Vault; path: KvPath }> {
    const vault = await this.context.vault();
    const path = await locate(vault, cleanPath(this.target.path));
    if (!path.key) {
      throw new Failure(`${path} is a mount, not a secret.`, "Add the secret's name to vault_kv.path.", {
        code: "not-kv2",
      });
    }
    return { vault, path };
  }
}

/** Numbers start again once a secret's metadata is deleted, so the time must match too. */
function ownVersion({ versions }: Metadata, delivered: Values): ReturnType<Metadata["versions"]["get"]> {
  const found = versions.get(Number(delivered.vault_kv_version));
  return found?.writtenAt === delivered.vault_kv_written_at ? found : undefined;
}
