import type { Secret } from "../core/secret.ts";

/** What a caller says about a request, beside its path and body. */
export interface RequestOptions {
  headers?: Record<string, string>;
  /** Overrides the settings' namespace. The root is "". */
  namespace?: string;
  /** Sent in the place of the session's token. */
  token?: Secret;
  /** Where that token came from, for messages. */
  tokenSource?: string;
  /** The request needs no token, so it never causes a login. */
  anonymous?: boolean;
  /** Whether a POST may be sent again after an unknown outcome. The other methods always may. */
  repeatable?: boolean;
  /** The request or its reply holds a stored or minted token, so Vault's reply is never quoted. */
  confidential?: boolean;
  /** Errors that answer the request although they come with a 500, and so are not retried. */
  expect?: RegExp;
  /**
   * The active node must answer, and not a standby that may be behind. A reply with data costs a second request.
   * The call must be safe to repeat.
   */
  fresh?: boolean;
  /** Where the policy allows only a wrapped reply, ask for one and open it. `fresh` does that too. */
  wrapIfRequired?: boolean;
}

export interface VaultRequest extends RequestOptions {
  method: "GET" | "LIST" | "POST" | "DELETE";
  /** Unescaped, without `v1/`. */
  path: string;
  /** A Secret in here is revealed to Vault. */
  body?: Record<string, unknown>;
}
