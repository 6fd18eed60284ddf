import type { Finder } from "./find.ts";
import { type Path, SCHEMA_NAME } from "./inventory.ts";
import { type Key, splitAddress, unquote } from "./item.ts";
import { Unfolder } from "./rules/encodings.ts";
import { MIN_NEEDLE, Needles } from "./rules/needles.ts";

const HIDDEN = "(hidden)";
const MIN_SHORT_SECRET = 4;
const IDENTIFIER = /^(?:[A-Za-z_][\w-]*|\(\w+\))$/;

/** Writes file names, addresses and attributes without the secrets that they may hold. */
export class Redactor {
  readonly #shortSecrets: Set<string>;
  /** The values that a key may equal although no stretch of it is compared. */
  readonly #plainValues: Set<string>;
  /** The stretches of the keys to be printed that some value has too. */
  readonly #shared = new Set<string>();
  readonly #texts = new Map<string, string>();
  readonly #attributes = new Map<Path, string>();
  /** The findings of one instance follow each other. */
  #last = { address: "", shown: "" };

  constructor(private readonly finder: Finder) {
    this.#shortSecrets = new Set(finder.secrets.keys().filter(isShort));
    this.#plainValues = new Set(finder.values.filter((value) => isShort(value) || SCHEMA_NAME.test(value)));
    const keys = new Set<Key>();
    for (const { item, path } of finder.hits) {
      if (item.address.includes('"')) {
        for (const piece of splitAddress(item.address)) if (piece.startsWith('"')) keys.add(unquote(piece));
      }
      for (let step = path; step?.parent; step = step.parent) {
        if (!SCHEMA_NAME.test(String(step.key))) keys.add(step.key);
      }
    }
    const stretches = new Needles(new Set([...keys].flatMap((key) => stretchesOf(String(key), MIN_NEEDLE))));
    const collect = (stretch: string): boolean => !this.#shared.add(stretch);
    for (const value of finder.values) stretches.find(value, collect);
  }

  /** Hides each word or segment that holds a secret, and all of the text if a secret spans several. */
  text(text: string): string {
    return this.#texts.get(text) ?? this.#texts.getOrInsert(text, this.#hide(text));
  }

  address(address: string): string {
    if (address === this.#last.address) return this.#last.shown;
    const shown = splitAddress(address).map((piece, index) => {
      if (index % 2 === 0) return this.text(piece);
      return piece.startsWith('"') ? this.#index(unquote(piece)) : `[${piece}]`;
    });
    this.#last = { address, shown: shown.join("") };
    return this.#last.shown;
  }

  attribute(path: Path | undefined): string {
    if (!path) return "";
    return this.#attributes.get(path) ?? this.#attributes.getOrInsert(path, this.#spell(path));
  }

  /** The first step is a name from a schema or a reader, and the others may be a map's keys. */
  #spell({ key, parent }: Path): string {
    if (!parent) return /^[a-z_.]+$/.test(String(key)) ? String(key) : this.text(String(key));
    if (typeof key === "number") return `${this.attribute(parent)}[${key}]`;
    return this.attribute(parent) + (IDENTIFIER.test(key) && !this.#isSecretKey(key) ? `.${key}` : this.#index(key));
  }

  #hide(text: string): string {
    if (!this.#holdsSecret(text)) return text;
    const hidden = text.replace(/[^./\\ ]+/g, (word) => (this.#holdsSecret(word) ? HIDDEN : word));
    return this.#holdsSecret(hidden) ? HIDDEN : hidden;
  }

  #index(key: string): string {
    return `[${this.#isSecretKey(key) ? HIDDEN : JSON.stringify(key)}]`;
  }

  #isSecretKey(key: string): boolean {
    if (this.#plainValues.has(key) || this.text(key) !== key) return true;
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

const isShort = (text: string): boolean => text.length < MIN_NEEDLE;

function stretchesOf(text: string, length: number): string[] {
  const stretches: string[] = [];
  for (let at = 0; at + length <= text.length; at++) stretches.push(text.slice(at, at + length));
  return stretches;
}
