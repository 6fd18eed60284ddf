import { normalHost } from "./hosts.ts";

/** Each protocol has secrets of its own, since a host's git password is rarely its registry token. */
const PREFIXES = { terraform: "", git: "git@", oci: "oci@" };

export type Protocol = keyof typeof PREFIXES;

/** What credentials are stored under. */
export interface Key {
  protocol: Protocol;
  /** As `normalHost` spells it. */
  host: string;
}

export function secretName({ protocol, host }: Key): string {
  return PREFIXES[protocol] + host;
}

/** The key of a secret in a folder, or `undefined` if no client could ask for that name. */
export function keyOf(name: string): Key | undefined {
  const protocols = Object.keys(PREFIXES) as Protocol[];
  const protocol = protocols.findLast((candidate) => name.startsWith(PREFIXES[candidate])) ?? "terraform";
  const host = name.slice(PREFIXES[protocol].length);
  return normalHost(host) === host ? { protocol, host } : undefined;
}
