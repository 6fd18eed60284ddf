const REDACTED = "[redacted]";

/** Plaintext that prints, serialises and inspects as `[redacted]`. Search for `reveal()` to find every way out. */
export class Secret {
  readonly #value: string;

  constructor(value: string) {
    this.#value = value;
  }

  reveal(): string {
    return this.#value;
  }

  toString(): string {
    return REDACTED;
  }

  toJSON(): string {
    return REDACTED;
  }

  [Symbol.for("nodejs.util.inspect.custom")](): string {
    return REDACTED;
  }
}

const OVERLAP = 8;
const LONGEST_QUOTE = 400;
const ORDINARY_WORD = /^\W*([\w.()-]{0,12}|[A-Za-z][a-z_'-]{0,23})\W*$/;

/**
 * Makes a server's words safe to show, by keeping only ordinary prose. The quote ends at any JSON. A word goes if it
 * could be a token, or if it shares eight characters with a secret that was sent, as a cut or escaped echo does.
 */
export function scrub(text: string, secrets: Secret[]): string {
  const plain = secrets.map((secret) => secret.reveal()).filter(Boolean);
  const overlaps = (word: string): boolean =>
    Array.from(word, (_, at) => word.slice(at, at + OVERLAP)).some(
      (part) => part.length === OVERLAP && plain.some((secret) => secret.includes(part)),
    );
  return plain
    .reduce((rest, secret) => rest.replaceAll(secret, REDACTED), text.replace(/\{.*/s, ""))
    .replace(/\s+/g, " ")
    .slice(0, LONGEST_QUOTE)
    .replace(/\S+/g, (word) => (ORDINARY_WORD.test(word) && !overlaps(word) ? word : REDACTED))
    .trim();
}

/** JSON with each Secret in `value` written out, and the list of those secrets. */
export function revealAsJson(value: unknown): { json: string; secrets: Secret[] } {
  const secrets: Secret[] = [];
  const json = JSON.stringify(value, function (this: Record<string, unknown>, key: string, serialised: unknown) {
    const original = this[key];
    if (!(original instanceof Secret)) return serialised;
    secrets.push(original);
    return original.reveal();
  });
  return { json, secrets };
}
