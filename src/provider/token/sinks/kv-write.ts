import { Failure } from "../../../core/failure.ts";
import { revealAsJson, type Secret } from "../../../core/secret.ts";
import type { Vault } from "../../../vault/client.ts";
import {
  type Metadata,
  readMetadata,
  readSecret,
  recordProviderVersions,
  type Version,
  writeSecret,
} from "../../../vault/kv.ts";
import type { KvPath } from "../../../vault/kv-path.ts";

interface Write {
  vault: Vault;
  path: KvPath;
  field: string;
  token: Secret;
}

/** The metadata of a path that is absent, or whose current version is a provider's, deleted or destroyed. */
export async function readFree(vault: Vault, path: KvPath): Promise<Metadata> {
  const metadata = await readMetadata(vault, path);
  const current = metadata.versions.get(metadata.current);
  if (!current?.live || current.byProvider) return metadata;
  throw new Failure(
    `${path} holds a secret that no provider wrote, and it will not be overwritten.`,
    "Choose another path, or delete that secret with `vault kv delete`.",
    { code: "occupied" },
  );
}

/** A write of which not even Vault can say whether it landed. */
class Unsettled extends Failure {}

/** Records the next version as a provider's, then writes it with check-and-set. */
export async function writeNext(write: Write): Promise<Version> {
  const { vault, path } = write;
  const before = await readFree(vault, path);
  const { current } = before;
  const earlier = before.versions.get(current)?.byProvider ? [current] : [];
  try {
    await recordProviderVersions(vault, path, before, [...earlier, current + 1]);
    return await writeAfter(current, write);
  } catch (error) {
    // Left standing, the record would pass someone else's write off as a provider's. But if ours may have landed, it
    // must stand, or the next apply could not replace the revoked token.
    if (!(error instanceof Unsettled)) await recordProviderVersions(vault, path, before, earlier).catch(() => {});
    throw error;
  }
}

/** A write of unknown outcome is sent once more. Check-and-set lets only one land, so none can land late. */
async function writeAfter(current: number, write: Write, again = false): Promise<Version> {
  const { vault, path, field, token } = write;
  let failure = new Failure(
    `Something else wrote to ${path} at the same moment.`,
    "Give this token a path of its own.",
  );
  try {
    const written = await writeSecret(vault, path, { [field]: token }, { current, repeatable: false });
    if (written) return written;
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    failure = error;
  }
  if (!failure.uncertain && !again) throw failure;
  const { versions } = await readMetadata(vault, path).catch(() => {
    throw new Unsettled(
      `${failure.message} Readers of ${path} may now get this token, so apply again soon, with -replace for this resource.`,
    );
  });
  const landed = versions.get(current + 1);
  if (landed && !(await isAnothers(landed, write))) return landed;
  if (landed || again) throw failure;
  return writeAfter(current, write, true);
}

/** Metadata does not show who wrote a version. The data does, where the policy happens to allow reading it. */
async function isAnothers({ version }: Version, { vault, path, field, token }: Write): Promise<boolean> {
  const stored = await readSecret(vault, path).catch(() => undefined);
  return stored?.version === version && revealAsJson(stored.data?.[field]).json !== revealAsJson(token).json;
}
