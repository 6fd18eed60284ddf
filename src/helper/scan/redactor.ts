import type { Finder } from "./find.ts";
import { keysOf, type Path, SCHEMA_NAME } from "./inventory.ts";
import { type Key, splitAddress, unquote } from "./item.ts";
import { Unfolder } from "./rules/encodings.ts";
import { MIN_NEEDLE, Needles } from "./rules/needles.ts";

const HIDDEN = "(hidden)";
const MIN_SHORT_SECRET = 4;
const IDENTIFIER = /^(?:[A-Za-z_][\w-]*|\(\w+\))$/;

/** Writes file names, addresses and attributes without the secrets that they may hold. */
export class Redactor {
  readonly #shortSecrets: Set<string>;
  /** The stretches of the keys to be printed that some value has too. */
  readonly #shared = new Set<string>();
  readonly #texts = new Map<string, string>();

  constructor(private readonly finder: Finder) {
    this.#shortSecrets = new Set(finder.secrets.keys().filter(({ length }) => length < MIN_NEEDLE));
    const keys = new Set<Key>();
    for (const { item, path } of finder.hits) {
      if (item.address.includes('"')) {
        for (const piece of splitAddress(item.address)) if (piece.startsWith('"')) keys.add(unquote(piece));
      }
      for (let step = path; step?.parent; step = step.parent)
        if (!SCHEMA_NAME.test(String(step.key))) keys.add(step.key);
    }
    const stretches = new Needles(new Set([...keys].flatMap((key) => stretchesOf(String(key), MIN_NEEDLE))));
    if (keys.size === 0) return;
    const collect = (stretch: string): boolean => !this.#shared.add(stretch);
    for (const value of [...finder.values, ...finder.secrets.keys()]) stretches.find(value, collect);
  }

  /** Hides each word or segment that holds a secret, and all of the text if a secret spans several. */
  text(text: string): string {
    return this.#texts.getOrInsertComputed(text, () => {
      if (!this.#holdsSecret(text)) return text;
      const hidden = text.replace(/[^./\\ ]+/g, (word) => (this.#holdsSecret(word) ? HIDDEN : word));
      return this.#holdsSecret(hidden) ? HIDDEN : hidden;
    });
  }

  address(address: string): string {
    const shown = (piece: string, index: number): string => {
      if (index % 2 === 0) return this.text(piece);
      return piece.startsWith('"') ? this.#index(unquote(piece)) : `[${piece}]`;
    };
    return splitAddress(address).map(shown).join("");
  }

  /** The first step is a name from a schema or a reader, and the others may be a map's keys. */
  attribute(path: Path | undefined): string {
    const [first = "", ...others] = keysOf(path);
    const step = (key: Key): string => {
      if (typeof key === "number") return `[${key}]`;
      return IDENTIFIER.test(key) && !this.#isSecretKey(key) ? `.${key}` : this.#index(key);
    };
    return (/^[a-z_.]+$/.test(String(first)) ? first : this.text(String(first))) + others.map(step).join("");
  }

  #index(key: string): string {
    return `[${this.#isSecretKey(key) ? HIDDEN : JSON.stringify(key)}]`;
  }

  #isSecretKey(key: string): boolean {
    if (this.finder.values.has(key) || this.text(key) !== key) return true;
    return this.#shared.size > 0 && stretchesOf(key, MIN_NEEDLE).some((stretch) => this.#shared.has(stretch));
  }

  #holdsSecret(name: string): boolean {
    return [name, ...new Unfolder().partsOf(name).map(({ text }) => text)].some(
      (text) => this.finder.needles.find(text) !== undefined || this.#holdsShortSecret(text),
    );
  }

  #holdsShortSecret(text: string): boolean {
    for (let length = MIN_SHORT_SECRET; length < MIN_NEEDLE && this.#shortSecrets.size > 0; length++) {
      if (stretchesOf(text, length).some((stretch) => this.#shortSecrets.has(stretch))) return true;
    }
    return false;
  }
}

function stretchesOf(text: string, length: number): string[] {
  const stretches: string[] = [];
  for (let at = 0; at + length <= text.length; at++) stretches.push(text.slice(at, at + length));
  return stretches;
}
