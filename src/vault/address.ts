import type { Setting } from "../core/environment.ts";
import { Failure } from "../core/failure.ts";
import { Secret } from "../core/secret.ts";

export interface Address {
  /** As the user gave it, less any user name, password and final slash. It is safe to show. */
  address: string;
  /** The base of each request's URL. For a unix socket it is a placeholder. */
  endpoint: string;
  unix?: string;
  /** The address's `user:password`, as the URL spells it. It is for a gateway at that origin alone. */
  userInfo?: Secret;
}

/** An address without its user name and password. It need not be valid. */
function withoutCredentials(address: string): string {
  return address.replace(/^(\s*https?:\/\/)[^/]*@/i, "$1");
}

/** Reads an address as Vault's client does, which drops a query and a fragment, and doubled slashes. */
export function parseAddress({ name, value }: Setting): Address {
  const given = value.trim().replace(/\/+$/, "");
  if (/^unix:\/\/./.test(given)) {
    return { address: given, endpoint: "http://localhost", unix: given.slice("unix://".length) };
  }
  const url = /^https?:\/\//i.test(given) ? URL.parse(given) : null;
  const address = withoutCredentials(given);
  // An @ that is left means a password with an unescaped / or #, part of which would be taken for the host.
  if (!url || address.includes("@")) {
    throw new Failure(
      `${name} is not a Vault address.`,
      "Write it as https://vault.example.com:8200 or unix:///path/to/socket, and percent-encode any password in it.",
    );
  }
  return {
    address: address.replace(/\/*[?#].*/, ""),
    endpoint: url.origin + url.pathname.replace(/\/+/g, "/").replace(/\/$/, ""),
    userInfo: url.username || url.password ? new Secret(`${url.username}:${url.password}`) : undefined,
  };
}

export function basicAuthorization(userInfo: Secret): Secret {
  // Each escape is one byte, which is also how btoa takes a character.
  const bytes = userInfo.reveal().replace(/%([\da-f]{2})/gi, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16)));
  return new Secret(`Basic ${btoa(bytes)}`);
}
