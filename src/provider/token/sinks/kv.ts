import { Failure } from "../../../core/failure.ts";
import type { Secret } from "../../../core/secret.ts";
import type { Vault } from "../../../vault/client.ts";
import {
  destroyVersion,
  type Metadata,
  readMetadata,
  recordProviderVersions,
  type Version,
  writeSecret,
} from "../../../vault/kv.ts";
import { cleanPath, type KvPath, locate } from "../../../vault/kv-path.ts";
import type { Values } from "../../framework/schema.ts";
import type { Context } from "../context.ts";
import type { Sink } from "./sink.ts";

/** What readers of the path now get, from the point of view of one delivered token. */
export type Standing = "current" | "deleted" | "displaced by a provider" | "displaced by a stranger";

function occupied(path: string): Failure {
  return new Failure(
    `${path} holds a secret that no provider wrote, and it will not be overwritten. Choose another path, or delete that secret with \`vault kv delete\`.`,
    { code: "occupied" },
  );
}

/** The plaintext goes into KV v2, and its version into state. */
export class KvSink implements Sink {
  constructor(
    private readonly target: { path: string; field: string },
    private readonly context: Context,
  ) {}

  async check(): Promise<void> {
    const { vault, path } = await this.#locate();
    await readFree(vault, path);
  }

  async deliver(token: Secret): Promise<Values> {
    const { vault, path } = await this.#locate();
    // One at a time for each path, since two records of the same next version would erase each other.
    const queue = this.context.once(`writes to ${path}`, () => ({ last: Promise.resolve() as Promise<unknown> }));
    const turn = queue.last.then(() => writeNext(vault, path, { [this.target.field]: token }));
    queue.last = turn.catch(() => {});
    const { version, writtenAt } = await turn;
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
    if (!path.key)
      throw new Failure(`${path} is a mount, not a secret. Add the secret's name to vault_kv.path.`, {
        code: "not-kv2",
      });
    return { vault, path };
  }
}

/** Numbers start again once a secret's metadata is deleted, so the time must match too. */
function ownVersion({ versions }: Metadata, delivered: Values): ReturnType<Metadata["versions"]["get"]> {
  const found = versions.get(Number(delivered.vault_kv_version));
  return found?.writtenAt === delivered.vault_kv_written_at ? found : undefined;
}

async function readFree(vault: Vault, path: KvPath): Promise<Metadata> {
  const metadata = await readMetadata(vault, path);
  const current = metadata.versions.get(metadata.current);
  if (current?.live && !current.byProvider) throw occupied(String(path));
  return metadata;
}

/** Records the next version as a provider's, then writes it with check-and-set. */
async function writeNext(vault: Vault, path: KvPath, data: Record<string, Secret>): Promise<Version> {
  const before = await readFree(vault, path);
  const { current } = before;
  const earlier = before.versions.get(current)?.byProvider ? [current] : [];
  // Left standing, the record would pass someone else's write off as a provider's.
  const retract = async (error: unknown): Promise<never> => {
    await recordProviderVersions(vault, path, before, earlier).catch(() => {});
    throw error;
  };

  await recordProviderVersions(vault, path, before, [...earlier, current + 1]).catch(retract);
  try {
    const written = await writeSecret(vault, path, data, { current, repeatable: false });
    if (!written)
      throw new Failure(`Something else wrote to ${path} at the same moment. Give this token a path of its own.`);
    return written;
  } catch (error) {
    if (!(error instanceof Failure && error.uncertain)) return retract(error);
    const after = await readMetadata(vault, path).catch(() => {
      // The record stays, so that the next apply may replace what could be a revoked token.
      throw new Failure(`${error.message} Readers of ${path} may now get this token, so apply again soon.`);
    });
    return after.versions.get(current + 1) ?? retract(error);
  }
}
