import { Failure } from "../../core/failure.ts";
import { revealAsJson, type Secret } from "../../core/secret.ts";
import type { Found } from "../store/credential-store.ts";
import { type Credentials, parseCredentials, secretIn } from "../store/credentials.ts";

/** Both protocols need a user name. Servers that take a token as the password mostly ignore it. */
const DEFAULT_USERNAME = "x-access-token";

/** A git or OCI credential. */
export interface Password {
  /** Absent where a provider wrote the token. */
  username?: string;
  token: Secret;
}

export function passwordIn(credentials: Credentials | undefined): Password | undefined {
  const token = secretIn(credentials, "token");
  return token && { token, username: secretIn(credentials, "username")?.reveal() || undefined };
}

/** A secret without a token is a mistake in Vault, and must not pass for "not found". */
export function requirePassword({ data, path }: Found): Password {
  const password = passwordIn(data);
  if (password) return password;
  throw new Failure(`${path} has no "token".`, 'Write it as {"username": "…", "token": "…"}.');
}

export function usernameOf({ username }: Password, asked?: string): string {
  return username ?? asked ?? DEFAULT_USERNAME;
}

/** Whether `stored` is what a client was given. A secret without a user name serves any. */
export function isServedAs(stored: Credentials | undefined, { username, token }: Password): boolean {
  const password = passwordIn(stored);
  if (password?.token.reveal() !== token.reveal()) return false;
  return password.username === undefined || username === undefined || password.username === username;
}

/** Checked like any other credentials, so that it comes back equal from Vault. */
export function toCredentials({ username, token }: Password): Credentials {
  return parseCredentials(Buffer.from(revealAsJson({ username, token }).json));
}
