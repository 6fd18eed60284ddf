import { Failure, failedWith } from "../../core/failure.ts";
import { Retry, withRetries } from "../../core/retry.ts";
import type { Vault } from "../../vault/client.ts";
import {
  deleteSecret,
  readMetadata,
  readMountDeleteAfter,
  readSecret,
  type StoredSecret,
  type Version,
  writeSecret,
} from "../../vault/kv.ts";
import { asSpelled, expandEntity, type KvPath, locate } from "../../vault/kv-path.ts";
import { type Credentials, sameCredentials } from "./credentials.ts";

export interface Stored extends StoredSecret {
  path: KvPath;
}

/** One folder of secrets in KV v2. */
export class Folder {
  #expanded: Promise<string> | undefined;
  #location: Promise<KvPath> | undefined;

  /** `path` is clean, and may hold the entity template. */
  constructor(
    private readonly vault: Vault,
    readonly path: string,
  ) {}

  /** Where the folder is for this identity, in a mount that Vault confirms to be KV v2. */
  locate(): Promise<KvPath> {
    this.#location ??= this.#expand().then((path) => locate(this.vault, path));
    return this.#location;
  }

  /**
   * A path that spells out `data/` is trusted, so that one request answers. KV v1 gives the same reply as v2 for a
   * missing secret, so the caller must `locate` the folder before it believes that there is none.
   */
  async read(name: string): Promise<Stored> {
    const spelled = asSpelled(await this.#expand());
    if (!spelled) return this.#readAt((await this.locate()).child(name));
    try {
      return await this.#readAt(spelled.child(name));
    } catch (error) {
      if (!failedWith(error, "denied", "wrong-path")) throw error;
      // The mount may be KV v1, or `data` may be the name of a folder inside it.
      const located = await this.locate().catch((cause: unknown) => {
        throw failedWith(cause, "not-kv2") ? cause : error;
      });
      if (located.api("data") === spelled.api("data")) throw error;
      return this.#readAt(located.child(name));
    }
  }

  /** Writes by check-and-set, so that what `mayReplace` saw is what gets replaced. Gives `false` if it declined. */
  async write(name: string, credentials: Credentials, mayReplace: (stored: Stored) => boolean): Promise<boolean> {
    const path = (await this.locate()).child(name);
    const writeAfter = (current: number) => writeSecret(this.vault, path, credentials, { current, repeatable: true });
    let sent = false;
    return withRetries(this.vault.settings, { deadline: this.vault.deadline() }, async () => {
      const stored = await this.#readAt(path);
      // A write that was repeated after a lost reply collides with itself.
      if (sent && sameCredentials(stored.data, credentials)) return true;
      if (!mayReplace(stored)) return false;
      if (stored.byProvider) throw managedByProvider(path);
      sent = true;
      let written = await writeAfter(stored.version);
      // A provider that failed half-way has left its claim on that number, and would take the version for its own.
      if (written?.byProvider) written = await writeAfter(written.version);
      if (written) return true;
      const failure = new Failure(`Others kept writing to ${path}, so nothing was stored.`, "Try again.");
      return new Retry(failure, { transient: true });
    });
  }

  /** Removes every version, if `mayRemove` agrees. */
  async remove(name: string, mayRemove: (stored: Stored) => boolean): Promise<void> {
    const stored = await this.#readAt((await this.locate()).child(name));
    if (!mayRemove(stored)) return;
    if (stored.byProvider) throw managedByProvider(stored.path);
    await deleteSecret(this.vault, stored.path);
  }

  /** The secrets, live or deleted, and the subfolders, whose names end in a slash. */
  async names(): Promise<string[]> {
    return this.vault.list((await this.locate()).api("metadata"));
  }

  /** The current version, unless it is deleted. No value is read. */
  async liveVersion(name: string): Promise<Version | undefined> {
    const { current, versions } = await readMetadata(this.vault, (await this.locate()).child(name));
    const latest = versions.get(current);
    return latest?.live ? latest : undefined;
  }

  /** The mount's `delete_version_after` in seconds, or 0. Undefined if the policy does not let us see it. */
  async versionLifetime(): Promise<number | undefined> {
    return readMountDeleteAfter(this.vault, (await this.locate()).mount);
  }

  #expand(): Promise<string> {
    this.#expanded ??= expandEntity(this.vault, this.path);
    return this.#expanded;
  }

  async #readAt(path: KvPath): Promise<Stored> {
    return { ...(await readSecret(this.vault, path)), path };
  }
}

function managedByProvider(path: KvPath): Failure {
  return new Failure(
    `${path} holds a token that a provider manages through vault_kv, so it was left alone.`,
    "Change or destroy that resource, or use a --vault-path of your own. If it is already gone, run `vault kv delete`.",
  );
}
