// What providers record in a secret's `custom_metadata`. docs/tokens.md describes the format.
import * as v from "valibot";
import { parseJson } from "../core/text.ts";

/** Lists the versions that providers wrote, or are about to: "3" or "3,4". */
const GUARDED_VERSIONS = "terraform-provider-versions";
/** Followed by a token's serial. */
const CLAIM_PREFIX = "terraform-provider-claim-";

/** Vault's limit on a value of `custom_metadata`. */
export const MAX_CLAIM_BYTES = 512;

export type CustomMetadata = Record<string, string>;

const optionalText = v.nullish(v.string(), null);
const storedClaim = v.object({
  /** The version that the token is, or was about to be, written as. 0 once another has taken that number. */
  version: v.number(),
  /** By Vault's clock. A version of that number that was written later is someone else's. */
  until: v.string(),
  /** This token's write lost a race, to a provider whose claim it overwrote or to anyone else. */
  contested: v.optional(v.literal(true)),
  owner: optionalText,
  type: v.string(),
  // The rest finds the token at its service, as the attributes of these names do.
  id: v.string(),
  parent: optionalText,
  parent_id: optionalText,
  marker: optionalText,
  created_at: optionalText,
  server: optionalText,
  server_id: optionalText,
});

/** Says whose token a version holds. It is stored before the token is, and holds no secret. */
export type Claim = v.InferOutput<typeof storedClaim> & { serial: number };

/** Oldest first. */
export function claimsIn(custom: CustomMetadata): Claim[] {
  const claims = Object.entries(custom).flatMap(([key, text]) => {
    const parsed = key.startsWith(CLAIM_PREFIX) ? v.safeParse(storedClaim, parseJson(text)) : undefined;
    return parsed?.success ? [{ ...parsed.output, serial: Number(key.slice(CLAIM_PREFIX.length)) }] : [];
  });
  return claims.sort((a, b) => Date.parse(a.until) - Date.parse(b.until));
}

/** Whether a version is a provider's. In format 1 there are no claims, and the list alone decides. */
export function isGuarded(custom: CustomMetadata, version: number, writtenAt: string): boolean {
  if (!custom[GUARDED_VERSIONS]?.split(",").includes(String(version))) return false;
  const claim = claimsIn(custom).find((found) => found.version === version);
  return !claim || Date.parse(writtenAt) <= Date.parse(claim.until);
}

export function encodeClaim({ serial: _, ...claim }: Claim): string {
  const json = JSON.stringify(claim, (_key, value: unknown) => value ?? undefined);
  // Vault takes only printable characters.
  return json.replace(/(?! )[\p{C}\p{Z}]/gu, (character) =>
    character.replace(/[\s\S]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`),
  );
}

/** `custom` with exactly these claims and guarded versions, and all its other keys. */
export function withClaims(custom: CustomMetadata, claims: Claim[], guarded: number[]): CustomMetadata {
  return Object.fromEntries([
    ...Object.entries(custom).filter(([key]) => !key.startsWith(CLAIM_PREFIX)),
    ...claims.map((claim) => [CLAIM_PREFIX + claim.serial, encodeClaim(claim)]),
    [GUARDED_VERSIONS, [...new Set(guarded)].sort((a, b) => a - b).join(",")],
  ]);
}
