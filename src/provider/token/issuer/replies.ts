// Reading what the services say of their tokens.
import * as v from "valibot";
import { Failure } from "../../../core/failure.ts";
import { type Reply, serverTime } from "../../../core/http.ts";
import { Secret } from "../../../core/secret.ts";
import { timestamp } from "../../../core/time.ts";
import type { Minted, Token, TokenRef } from "./issuer.ts";

/** State of version 1 has no marker, and may have taken its time from this machine's clock. */
const CLOCK_SKEW_MS = 5 * 60_000;

export const tokenId = v.pipe(v.union([v.string(), v.number()]), v.transform(String), v.nonEmpty());
export const plaintext = v.pipe(
  v.string(),
  v.nonEmpty(),
  v.transform((text) => new Secret(text)),
);
export const time = v.pipe(v.string(), v.transform(Date.parse), v.finite(), v.transform(timestamp));
export const optionalTime = v.nullish(time, null);

/** Reads the rest of a mint's reply later, without ever quoting it. */
export function minted<Shape extends v.GenericSchema>(
  id: string,
  json: unknown,
  shape: Shape,
  token: (body: v.InferOutput<Shape>) => Token,
): Minted {
  const read = (): Token => {
    const result = v.safeParse(shape, json);
    if (result.success) return token(result.output);
    throw new Failure(
      "The service's reply lacks the token or its times.",
      "Check the service's version, and any proxy in between.",
    );
  };
  return { id, read };
}

/** By the service's clock, since a fast one here would drop a live token from state. */
export function hasExpired(expiresAt: string | null, reply: Reply): boolean {
  return expiresAt !== null && Date.parse(expiresAt) <= (serverTime(reply) ?? 0);
}

/** The marker at the end of a token's name, or null if the name has none. */
export function markerIn(name: string): string | null {
  return /-([0-9a-f]{8})$/.exec(name)?.[1] ?? null;
}

/**
 * Whether what a service shows under our token's id is our token. `marker` is null where ours would show one and this
 * token does not, and undefined where the service cannot show it.
 */
export function isSameToken(token: TokenRef, shown: { marker?: string | null; createdAt?: string | null }): boolean {
  if (shown.marker === null) return false;
  if (shown.marker && token.marker) return shown.marker === token.marker;
  // A tainted token may have no time on record, and some releases of a service list none.
  if (!shown.createdAt || !token.createdAt) return true;
  const apart = Math.abs(Date.parse(shown.createdAt) - Date.parse(token.createdAt));
  if (apart <= (shown.marker ? CLOCK_SKEW_MS : 0)) return true;
  throw new Failure(
    `The service's token ${token.id} was made at ${shown.createdAt}, and this resource's at ${token.createdAt}, so it was left alone.`,
    "Check the service's address. If this resource's token is gone, remove the resource with `tofu state rm`.",
  );
}
