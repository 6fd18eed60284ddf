// The write of one version. Vault cannot write data and metadata together, so a claim goes first.
import { asFailure, Failure } from "../../../../core/failure.ts";
import { revealAsJson } from "../../../../core/secret.ts";
import { type Claim, claimsIn, withClaims } from "../../../../vault/claims.ts";
import {
  type JsonObject,
  type Metadata,
  readMetadata,
  readSecret,
  type Version,
  writeCustomMetadata,
  writeSecret,
} from "../../../../vault/kv.ts";
import type { Place } from "./place.ts";
import { isSpent } from "./strays.ts";

/** How long after its claim a write may land. It is short, since anyone's write in that time passes for ours. */
const CLAIM_MS = 2000;
/** Vault takes 64 keys in all. */
const MAX_CLAIMS = 24;

/** Whose token it is. The write adds where it lies. */
export type TokenClaim = Omit<Claim, "version" | "until">;

/** Writes the version after those in `before`, and drops the claims of the serials in `dead`. */
export async function writeVersion(
  place: Place,
  before: Metadata,
  data: JsonObject,
  token: TokenClaim,
  dead: number[],
): Promise<Version> {
  const claim = { ...token, version: before.current + 1, until: new Date(before.now + CLAIM_MS).toISOString() };
  // `before.now` may be up to a second ahead of Vault's clock, whose reply gives only whole seconds.
  const lapsesAt = performance.now() + CLAIM_MS + 1000;
  let sent = false;
  try {
    await saveClaim(place, before, claim, dead);
    sent = true;
    const { written, claimStands } = await send(place, data, claim);
    // If this fails, the next plan sees the version unguarded and asks for the same.
    if (!claimStands) await restoreClaim(place, token, written).catch(() => {});
    return written;
  } catch (error) {
    // The claim may not be removable now, as when the Vault token has expired. So the failure is reported only once
    // the claim has lapsed, and whoever then writes to the path is not taken for us.
    await Bun.sleep(Math.max(0, lapsesAt - performance.now()));
    if (!sent || !asFailure(error).uncertain) await contest(place, claim).catch(() => {});
    throw error;
  }
}

/** Claims a version that is known to be this token's: after a racer overwrote the claim, or for a new owner. */
export async function restoreClaim(place: Place, token: TokenClaim, { version, writtenAt }: Version): Promise<void> {
  const metadata = await readMetadata(place.vault, place.path, { fresh: true });
  await saveClaim(place, metadata, { ...token, version, until: writtenAt });
}

async function saveClaim({ vault, path }: Place, metadata: Metadata, claim: Claim, dead: number[] = []): Promise<void> {
  const others = claimsIn(metadata.custom)
    .filter((other) => other.serial !== claim.serial)
    .filter((other) => other.version === metadata.current || !(isSpent(other, metadata) || dead.includes(other.serial)))
    // A token that lost its version keeps a claim, so that it is named for as long as it is valid.
    .map((other) => (other.version === claim.version ? { ...other, version: 0 } : other));
  const claims = [...others, claim].slice(-MAX_CLAIMS);
  const guarded = metadata.versions.get(metadata.current)?.byProvider ? [metadata.current] : [];
  await writeCustomMetadata(vault, path, metadata, withClaims(metadata.custom, claims, [...guarded, claim.version]));
}

/** Marks our claim if someone else's version lies under it. That version then stays guarded, and is free to nobody. */
async function contest(place: Place, claim: Claim): Promise<void> {
  const metadata = await readMetadata(place.vault, place.path, { fresh: true });
  const covers = metadata.versions.get(claim.version)?.byProvider && stands(claim, metadata);
  if (covers) await saveClaim(place, metadata, { ...claim, contested: true });
}

function stands(claim: Claim, { custom }: Pick<Metadata, "custom">): boolean {
  return claimsIn(custom).some(({ serial, version }) => serial === claim.serial && version === claim.version);
}

/**
 * A write of unknown outcome is sent once more. Check-and-set lets only one of the two land, so none can land late.
 * The Failure is `uncertain` if the version may be ours.
 */
async function send(place: Place, data: JsonObject, claim: Claim): Promise<{ written: Version; claimStands: boolean }> {
  const { vault, path } = place;
  const collision = new Failure(
    `Something else wrote to ${path} at the same moment.`,
    "Give this token a path of its own.",
  );
  let failure = collision;
  for (const firstTry of [true, false]) {
    try {
      const written = await writeSecret(vault, path, data, { current: claim.version - 1, repeatable: false });
      if (written) return { written, claimStands: written.byProvider && stands(claim, written) };
    } catch (error) {
      failure = asFailure(error);
    }
    if (firstTry && !failure.uncertain) throw failure;

    const metadata = await readMetadata(vault, path, { fresh: true }).catch(() => undefined);
    if (!metadata) break;
    const landed = metadata.versions.get(claim.version);
    if (!landed) continue;
    const claimStands = landed.byProvider && stands(claim, metadata);
    const holdsOurData = await holds(place, landed, data);
    if (holdsOurData === false) throw collision;
    if (holdsOurData || claimStands) return { written: landed, claimStands };
    break;
  }
  const cure = `${failure.cure} Readers of ${path} may get this token until the next apply.`;
  throw new Failure(failure.problem, cure, { uncertain: true });
}

/** Metadata does not show who wrote a version. Its data does, where the policy happens to allow reading that. */
async function holds({ vault, path }: Place, { version }: Version, data: JsonObject): Promise<boolean | undefined> {
  const stored = await readSecret(vault, path).catch(() => undefined);
  if (stored?.version !== version) return undefined;
  const plain = (object: unknown): unknown => JSON.parse(revealAsJson(object ?? null).json);
  return Bun.deepEquals(plain(stored.data), plain(data));
}
