import { segment } from "../../../core/text.ts";
import type { Attributes, Draft, Known } from "../../framework/schema.ts";
import { plainText } from "../../framework/validate.ts";
import { UNKNOWN, type Unknown } from "../../framework/values.ts";
import type { Context } from "../context.ts";
import type { Lifetime } from "../rotation.ts";
import type { Issuer } from "./issuer.ts";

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
  /** The arguments that name the token's parent. */
  parentArguments: (keyof A & string)[];
  /** The parent's name, the same for each spelling of those arguments. */
  parent(args: Known<A>): string;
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
