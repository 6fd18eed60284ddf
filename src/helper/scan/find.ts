import { CURES } from "./cures.ts";
import { type Inventory, keysOf, type Place, type Text, type Use } from "./inventory.ts";
import { jsonMembers } from "./rules/encodings.ts";
import { isIdentifierName, isNamedLikeSecret, isPublicAttribute, isStandIn } from "./rules/names.ts";
import { Needles } from "./rules/needles.ts";
import { findShapes, type Shape } from "./rules/shapes.ts";

/** A finding, before the secrets in its names are hidden. */
export interface Hit extends Place {
  reason: string;
  cure: string;
  copyOf?: Place;
}

/** Values that are marked, but that the rest of a state holds for good reasons: words, hosts, regions and ids. */
const ORDINARY = new RegExp(
  `^(?:${[
    "[A-Za-z][a-z]{0,9}",
    "[A-Z]{1,10}",
    String.raw`\d{1,12}|[\d./]{7,18}|\d{4}-\d\d-\d\d[\dTZ:.+-]*`,
    String.raw`(?:[a-z]+-){1,2}(?:north|south|east|west|central){1,2}-?\d+-?[a-z]?`,
    "[a-z]{2,8}-(?:[0-9a-f]{8}|[0-9a-f]{17})",
    String.raw`(?:[a-z0-9._-]+@)?(?:[a-z0-9-]+\.)+(?:com|net|org|io|dev|cloud|internal|local)(?::\d+)?`,
    "[a-z0-9-]+:[A-Z][A-Za-z*]+",
  ].join("|")})$`,
);

/** A URL that is a secret by its path. */
const WEBHOOK = /^https?:\/\/.*\/[\w-]{20}/;

const BATCH = 4000;
const NO_SHAPES: Shape[] = [];

/** Applies the rules to an inventory: first those that find secrets, then the search for their copies. */
export class Finder {
  readonly hits: Hit[] = [];
  /** Every secret, distinctive or not. Secret JSON is here by its members, since its keys are common. */
  readonly values: string[] = [];
  /** The values that are distinctive enough to look for elsewhere, and where each was first found in each file. */
  readonly secrets = new Map<string, Place[]>();
  needles = new Needles([]);

  constructor(private readonly inventory: Inventory) {}

  /** Pauses after each batch, and gives the fraction that is done. */
  *run(): Generator<number> {
    const texts = [...this.inventory.texts.values()].filter(({ value }) => !this.inventory.isSealed(value));
    for (const use of this.inventory.declared) this.#report(use, use.reason ?? "");
    for (let start = 0; start < texts.length; start += BATCH) {
      this.#findSecrets(texts.slice(start, start + BATCH));
      yield start / texts.length / 2;
    }
    this.needles = new Needles(this.secrets.keys());
    for (let start = 0; start < texts.length && this.secrets.size > 0; start += BATCH) {
      for (const text of texts.slice(start, start + BATCH)) this.#findCopies(text);
      yield 0.5 + start / texts.length / 2;
    }
  }

  #findSecrets(texts: Text[]): void {
    const contents: string[] = [];
    for (const { value, parts } of texts) {
      contents.push(value);
      for (const part of parts) contents.push(part.text);
    }
    const found = findShapes(contents);
    const shapesIn = ({ value, parts }: Text): Shape[] =>
      [value, ...parts.map(({ text }) => text)]
        .flatMap((content) => found.get(content) ?? [])
        .filter(({ secret }) => !this.inventory.isSealed(secret));
    for (const text of texts) {
      const hasShape = found.has(text.value) || text.parts.some((part) => found.has(part.text));
      this.#judge(text, hasShape ? shapesIn(text) : NO_SHAPES);
    }
  }

  /** Takes the uses that are findings out of the text, so that only the others can be copies. */
  #judge(text: Text, shapes: Shape[]): void {
    const { value, parts, uses } = text;
    const named =
      parts.length === 0 ? parts : parts.filter((part) => part.named && !this.inventory.isSealed(part.text));
    let origin: Use | undefined;
    let kept = 0;
    for (const use of uses) {
      const byName = isNamedLikeSecret(use.name, value) && !isPublic(use);
      const isSecret = (byName || use.reason !== undefined) && !this.#isHollow(value);
      let reason = isSecret ? (use.reason ?? "named like a secret") : shapes[0]?.reason;
      if (named.length > 0 && !isPublic(use)) reason ??= "holds a field that is named like a secret";
      if (reason === undefined) {
        uses[kept++] = use;
        continue;
      }
      origin ??= use;
      if (!use.item.reportAs) this.#report(use, reason);
      if (isSecret) this.#learnAllOf(text, use, byName);
    }
    uses.length = kept;
    if (shapes.length === 0 && (!origin || named.length === 0)) return;
    for (const secret of [...shapes.map(({ secret }) => secret), ...named.map(({ text }) => text)]) {
      this.values.push(secret);
      this.#learn(secret, origin);
    }
  }

  #learnAllOf({ value, parts }: Text, use: Use, byName: boolean): void {
    const members = jsonMembers(value);
    if (!members) this.values.push(value);
    if (byName || isDistinctive(value, use.inside ? use.name : "")) this.#learn(value, use);
    for (const { name, text } of members ?? parts.map(({ text }) => ({ name: "", text }))) {
      this.values.push(text);
      if (isDistinctive(text, name)) this.#learn(text, use);
    }
  }

  /** Blank, or JSON that holds nothing but empty or sealed values. */
  #isHollow(value: string): boolean {
    return jsonMembers(value)?.every(({ text }) => text === "" || this.inventory.isSealed(text)) ?? value.trim() === "";
  }

  /** A secret that was read from a file often ends in a line break that its copies lack. */
  #learn(value: string, origin: Place | undefined): void {
    const secret = value.trim();
    if (secret === "" || this.inventory.isSealed(value)) return;
    const origins = this.secrets.getOrInsert(secret, []);
    if (origin && origins.at(-1)?.file !== origin.file) origins.push(origin);
    // This is how `urlencode` writes a space.
    if (secret.includes(" ")) this.#learn(secret.replaceAll(" ", "+"), origin);
  }

  #findCopies({ value, parts, uses }: Text): void {
    if (uses.length === 0) return;
    let secret = this.#secretIn(value);
    for (const { text } of parts) secret ??= this.#secretIn(text);
    if (secret === undefined) return;
    const origins = this.secrets.get(secret) ?? [];
    for (const { file, item, path } of uses) {
      const cure = item.cure === CURES.resource ? CURES.copy : item.cure;
      const copyOf = origins.find((origin) => origin.file === file) ?? origins[0];
      if (!item.reportAs) this.hits.push({ file, item, path, reason: "a copy of", cure, copyOf });
    }
  }

  /** A short secret counts only as a whole string. */
  #secretIn(text: string): string | undefined {
    return this.secrets.has(text) ? text : this.needles.find(text);
  }

  #report({ file, item, path }: Place, reason: string): void {
    this.hits.push({ file, item, path, reason, cure: item.cure });
  }
}

/** `name` is that of a member of a secret object, which may be a mere identifier. */
function isDistinctive(value: string, name: string): boolean {
  // The replacement character shows that bytes were decoded which were no text.
  if (value.includes("\ufffd") || (value.length < 256 && ORDINARY.test(value))) return false;
  if (isStandIn(value)) return WEBHOOK.test(value);
  // An AppRole's secret id is no identifier.
  return name === "secret_id" || !isIdentifierName(name);
}

function isPublic({ item, path }: Place): boolean {
  return (
    item.type !== undefined &&
    isPublicAttribute([item.type, ...keysOf(path).filter((key) => typeof key === "string")].join("."))
  );
}
