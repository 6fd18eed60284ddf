import { Failure } from "../../core/failure.ts";
import { refuseToken } from "../misplaced-token.ts";

const HOST = /^(?=[^:]{1,254}(?::|$))[a-z0-9_][a-z0-9_-]{0,62}(?:\.[a-z0-9_][a-z0-9_-]{0,62})*\.?(?::(\d{1,5}))?$/;

/** A host as the CLIs pass it: lower case, punycode, and without `:443`. It is always one segment of a path. */
export function normalHost(text: string): string | undefined {
  const international = /[^\0-\x7f]/.test(text) && /^[\p{L}\p{M}\p{N}_.:-]+$/u.test(text);
  const host = international ? URL.parse(`https://${text}`)?.host : text.toLowerCase();
  const match = HOST.exec(host ?? "");
  if (!match || Number(match[1] ?? 0) > 65_535) return undefined;
  return match[0].replace(/:443$/, "");
}

/** The error does not quote `text`, which may be a secret that was given by mistake. */
export function parseHost(text: string, subject: string): string {
  refuseToken(text, subject);
  const host = normalHost(text);
  if (host) return host;
  throw new Failure(`${subject} is not a host name.`, "Write it as app.terraform.io or registry.example.com:8443.");
}

/** The hosts that `--hosts` names, or every host when it is not given. */
export class HostFilter {
  readonly #patterns: string[] | undefined;

  constructor(list: string | undefined) {
    const entries = list?.split(",").map((entry) => entry.trim());
    this.#patterns = entries?.filter(Boolean).map((entry, at) => {
      const wildcard = entry.startsWith("*.") ? "*." : "";
      return wildcard + parseHost(entry.slice(wildcard.length), `Entry ${at + 1} of --hosts`);
    });
    if (this.#patterns?.length === 0) throw new Failure("--hosts names no host.", "List some, or leave the flag out.");
  }

  has(host: string): boolean {
    const withoutPort = host.replace(/:\d+$/, "");
    const matches = (pattern: string): boolean =>
      pattern.startsWith("*") ? [host, withoutPort].some((form) => form.endsWith(pattern.slice(1))) : host === pattern;
    return this.#patterns?.some(matches) ?? true;
  }

  /** Every host that passes, if that can be told without listing the folder. */
  get names(): string[] | undefined {
    return this.#patterns?.some((pattern) => pattern.startsWith("*")) ? undefined : this.#patterns;
  }
}
