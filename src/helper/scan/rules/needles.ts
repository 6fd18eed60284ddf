/** The length from which a secret is looked for inside other text. */
export const MIN_NEEDLE = 8;
const FILTER_BITS = 22;

/**
 * Finds any of many strings in a text, in time that barely grows with their number. A table of the hashes of their
 * first characters passes few positions, and a binary search settles those.
 */
export class Needles {
  readonly #sorted: string[] = [];
  readonly #hashes = new Set<number>();
  /** A bit for each of the hashes. It is small enough to stay in the processor's cache, as the set is not. */
  readonly #filter = new Int32Array(2 ** (FILTER_BITS - 5));

  constructor(needles: Iterable<string>) {
    // Without those that begin with another, the last needle that sorts before a text is the only one it can begin with.
    for (const needle of [...needles].filter(({ length }) => length >= MIN_NEEDLE).sort()) {
      const previous = this.#sorted.at(-1);
      if (previous === undefined || !needle.startsWith(previous)) this.#sorted.push(needle);
    }
    for (const needle of this.#sorted) {
      let hash = 0;
      for (let at = 0; at < MIN_NEEDLE; at++) hash = roll(hash, needle.charCodeAt(at));
      this.#hashes.add(hash);
      const slot = slotOf(hash);
      this.#filter[slot >>> 5] = (this.#filter[slot >>> 5] as number) | (1 << slot);
    }
  }

  /** The first needle in the text that is `wanted`, which by default any is. */
  find(text: string, wanted?: (needle: string) => boolean): string | undefined {
    if (this.#hashes.size === 0) return undefined;
    const filter = this.#filter;
    let hash = 0;
    for (let end = 0; end < text.length; end++) {
      hash = roll(hash, text.charCodeAt(end));
      const slot = slotOf(hash);
      if (((filter[slot >>> 5] as number) & (1 << slot)) === 0) continue;
      if (end < MIN_NEEDLE - 1 || !this.#hashes.has(hash)) continue;
      const needle = this.#prefixOf(text.slice(end - MIN_NEEDLE + 1));
      if (needle !== undefined && (wanted?.(needle) ?? true)) return needle;
    }
    return undefined;
  }

  #prefixOf(text: string): string | undefined {
    let low = 0;
    let high = this.#sorted.length;
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((this.#sorted[middle] as string) <= text) low = middle + 1;
      else high = middle;
    }
    const candidate = this.#sorted[low - 1];
    return candidate !== undefined && text.startsWith(candidate) ? candidate : undefined;
  }
}

/** A character has left the 32 bits after eight more, so the hash is that of the last eight. */
function roll(hash: number, code: number): number {
  return (hash << 4) ^ code;
}

function slotOf(hash: number): number {
  return Math.imul(hash, 0x9e3779b1) >>> (32 - FILTER_BITS);
}
