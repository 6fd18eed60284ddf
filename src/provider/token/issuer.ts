import * as v from "valibot";
import { Failure } from "../../core/failure.ts";
import { Secret } from "../../core/secret.ts";
import { segment } from "../../core/text.ts";
import { timestamp } from "../../core/time.ts";
import type { Attributes, Draft, Known } from "../framework/schema.ts";
import { plainText } from "../framework/validate.ts";
import { UNKNOWN, type Unknown } from "../framework/values.ts";
import type { Context } from "./context.ts";

export interface Token {
  secret: Secret;
  createdAt: string;
  expiresAt: string | null;
}

export interface Minted {
  id: string;
  /** Apart from the id, so that a token can be revoked even when the rest of its reply is unreadable. */
  read(): Token;
}

/** A live token that a mint of unknown outcome may have made. */
export interface Suspect {
  id: string;
  createdAt: string;
  /** It carries the mint's marker, which proves that we made it. */
  ours: boolean;
}

/** What a service can do with its tokens. Each method throws when it cannot tell. */
export interface Issuer<Args> {
  /** Sent once. A Failure that is not `uncertain` promises that no token was made. `marker` is unique to this mint. */
  mint(args: Args, marker: string): Promise<Minted>;
  /** Null only on the service's own word that the token is gone. */
  inspect(args: Args, id: string): Promise<{ expiresAt: string | null } | null>;
  /** Succeeds if the token is already gone. */
  revoke(args: Args, id: string): Promise<void>;
  /** Whether a token shows the marker, in its name or elsewhere. */
  marks: boolean;
  suspects(args: Args, marker: string): Promise<Suspect[]>;
  /** For a person to run. */
  revokeCommand(args: Args, id: string): string;
}

/** In seconds, as far as the arguments tell. */
export type Lifetime = number | "never" | "unknown";

/** All that is particular to one kind of token. */
export interface Service<A extends Attributes = Attributes> {
  resource: string;
  description: string;
  /** Its part of the provider's configuration. */
  settings: Attributes;
  attributes: A;
  /** Completes "Revoke the old token…", for the refusal to import. */
  revokeHint: string;
  /** Whether the tests run the real service or a stand-in, for the reference. */
  checkedAgainst: string;
  lifetime(args: Draft<A>): Lifetime;
  validate?(args: Draft<A>): void;
  connect(context: Context): Promise<Issuer<Known<A>>>;
}

/** Infers the arguments' types from the schema, for the service's own code. */
export function defineService<const A extends Attributes>(service: Service<A>): Service {
  return service as unknown as Service;
}

export function lifetimeInDays({ expires_in_days: days }: { expires_in_days: number | null | Unknown }): Lifetime {
  if (days === UNKNOWN) return "unknown";
  return days === null ? "never" : days * 86_400;
}

/** For a name that its service reads in any case. */
export const sameName = (a: string, b: string): boolean => a.toLowerCase() === b.toLowerCase();

/** For an argument that goes into a URL's path. */
export function checkId(id: string): void {
  plainText(255)(id);
  segment(id);
}

// Shapes that replies share.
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
