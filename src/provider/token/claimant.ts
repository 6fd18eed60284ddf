import type { Claim } from "../../vault/claims.ts";
import type { KvPath } from "../../vault/kv-path.ts";
import type { Lifetime } from "./rotation.ts";

export type TokenStatus = "valid" | "dead" | "unknown";

/** What the KV sink needs to know of whoever makes a resource's tokens. */
export interface Claimant {
  /** Our resource's type, or the vendor's. */
  type: string;
  lifetime: Lifetime;
  /** The parent of its tokens, which owns the path unless an owner is named. A vendor's resource has none. */
  parent: string | null;
  /** Whether a claim of this type was made for the same parent at the same server. */
  hasSameParent(claim: Claim): Promise<boolean>;
  /** Of the token in a claim of this type. It never throws. */
  status(claim: Claim): Promise<TokenStatus>;
  /** How a person ends that token. */
  revokeAdvice(claim: Claim, path: KvPath): Promise<string>;
}
