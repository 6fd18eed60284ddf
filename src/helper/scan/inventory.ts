import { CIPHERTEXT, isOurJwe } from "../../core/rsa.ts";
import { isObject, parseJson } from "../../core/text.ts";
import { CURES } from "./cures.ts";
import { type Item, type Key, MAX_DEPTH, splitAddress, tooDeep, unquote } from "./item.ts";
import { type Part, Unfolder } from "./rules/encodings.ts";
import { nameOf, secretAttributesOf } from "./rules/names.ts";
import { MIN_NEEDLE } from "./rules/needles.ts";

/** A path into an item's value, from its last step back. */
export interface Path {
  key: Key;
  parent: Path | undefined;
}

export interface Place {
  file: string;
  item: Item;
  path: Path | undefined;
}

/** One occurrence of a text. Below a marked attribute, `path` is that attribute, since its keys are sensitive too. */
export interface Use extends Place {
  /** The name by which the text is judged. */
  name: string;
  /** Why the attribute is secret whatever it holds. */
  reason: string | undefined;
  /** The reason is that of a map or object that holds the text. */
  inside: boolean;
}

export interface Text {
  value: string;
  parts: Part[];
  uses: Use[];
}

const INSTANCE_KEY: Path = { key: "(instance key)", parent: undefined };
const OUR_TYPE = /^(?:sealed|keenauth)_/;
export const SCHEMA_NAME = /^[a-z_]+$/;
const PRIMITIVE_TYPE = /^(?:string|number|bool|dynamic)$/;
const COLLECTION_TYPE = /^(?:list|set|map|tuple|object)$/;

/** Every distinct string of the scanned files, with the places that hold it. The rules then see each string once. */
export class Inventory {
  readonly texts = new Map<string, Text>();
  /** The items that their reader declared findings. */
  readonly declared: Use[] = [];
  readonly #sealed = new Set<string>();
  readonly #paths = new Map<Path | undefined, Map<Key, Path>>();
  #unfolder = new Unfolder();
  #file = "";
  #address = "";
  #item!: Item;
  #secretAttributes: string[] | undefined;

  /** Our ciphertexts and wrapping tokens, and their public keys. Other JWEs may be bearer tokens, as Cognito's are. */
  isSealed(value: string): boolean {
    return this.#sealed.has(value) || isOurJwe(value);
  }

  beginFile(file: string): void {
    this.#file = file;
    this.#address = "";
    this.#unfolder = new Unfolder();
    this.#text(file);
  }

  add(item: Item): void {
    const { address, type, value, marks, reportAs } = item;
    const attributes = isObject(value) ? value : {};
    if (type === "sealed_resource" && typeof attributes.undelivered === "string") {
      this.add({ ...item, value: { ...attributes, undelivered: null } });
      this.add(undeliveredItem(address, String(attributes.type), attributes.undelivered));
      return;
    }
    this.#item = item;
    this.#secretAttributes = type === undefined || item.inSource ? undefined : secretAttributesOf(type, attributes);
    if (type !== undefined && OUR_TYPE.test(type)) this.#noteSealed(attributes);
    if (reportAs) {
      const path = { key: reportAs.attribute, parent: undefined };
      this.declared.push({ file: this.#file, item, path, name: "", reason: reportAs.reason, inside: false });
    }
    if (address !== this.#address) this.#addAddress(address);
    this.#walk(value, marks, undefined, "", undefined, 0);
  }

  /** Names are searched too, so that a token in one is hidden. */
  #addAddress(address: string): void {
    this.#address = address;
    splitAddress(address).forEach((piece, index) => {
      if (index % 2 === 0) this.#text(piece);
      else if (piece.startsWith('"')) this.#use(unquote(piece), INSTANCE_KEY);
    });
  }

  #noteSealed({ encrypted_token, wrapping_token, public_key }: Record<string, unknown>): void {
    if (typeof encrypted_token === "string" && CIPHERTEXT.test(encrypted_token)) this.#sealed.add(encrypted_token);
    if (typeof wrapping_token === "string") this.#sealed.add(wrapping_token);
    if (typeof public_key === "string" && !public_key.includes("PRIVATE KEY")) this.#sealed.add(public_key);
  }

  #walk(
    value: unknown,
    marks: unknown,
    path: Path | undefined,
    name: string,
    inherited: string | undefined,
    depth: number,
  ): void {
    if (holdsNothing(value)) return;
    if (depth > MAX_DEPTH) throw tooDeep();
    const reason = inherited ?? (marks === true ? "marked sensitive" : this.#reasonByType(path));
    if (typeof value !== "object") {
      if (typeof value === "string" || reason) this.#use(String(value), path, name, reason, inherited !== undefined);
      return;
    }
    const inner = marks as Record<Key, unknown> | undefined;
    if (Array.isArray(value)) {
      for (let key = 0; key < value.length; key++) {
        this.#walk(value[key], inner?.[key], reason ? path : this.#below(path, key), name, reason, depth + 1);
      }
      return;
    }
    const members = value as Record<string, unknown>;
    if (depth > 0 && isTypedValue(members, marks)) {
      this.#walk(members.value, marks, path, name, reason, depth + 1);
      return;
    }
    for (const key in members) {
      if (depth > 0 && key.length >= MIN_NEEDLE && !SCHEMA_NAME.test(key)) this.#use(key, path);
      const member = members[key];
      if (holdsNothing(member)) continue;
      const memberName = (depth === 0 && topLevelName(this.#item, key)) || nameOf(members, key);
      this.#walk(member, inner?.[key], reason ? path : this.#below(path, key), memberName, reason, depth + 1);
    }
  }

  /** Equal paths are one object, since the instances of a resource repeat them. */
  #below(parent: Path | undefined, key: Key): Path {
    const steps = this.#paths.get(parent) ?? this.#paths.getOrInsert(parent, new Map());
    return steps.get(key) ?? steps.getOrInsert(key, { key, parent });
  }

  #reasonByType(path: Path | undefined): string | undefined {
    if (!this.#secretAttributes || typeof path?.key !== "string") return undefined;
    const block = typeof path.parent?.key === "number" ? path.parent.parent : path.parent;
    const listed = this.#secretAttributes.includes(block ? `${block.key}.${path.key}` : path.key);
    return listed ? "a secret of this resource type" : undefined;
  }

  #use(value: string, path: Path | undefined, name = "", reason?: string, inside = false): void {
    const use = { file: this.#file, item: this.#item, path, name, reason, inside };
    const text = this.texts.get(value);
    if (text) text.uses.push(use);
    else this.texts.set(value, { value, parts: this.#unfolder.partsOf(value), uses: [use] });
  }

  #text(value: string): void {
    if (!this.texts.has(value)) this.texts.set(value, { value, parts: this.#unfolder.partsOf(value), uses: [] });
  }
}

/** Until a `moved` secret is delivered, the resource holds the vendor's whole former state, of which most is no secret. */
function undeliveredItem(address: string, type: string, json: string): Item {
  const reportAs = { attribute: "undelivered", reason: "moved, but not yet delivered" };
  return { address, type, value: parseJson(json) ?? json, reportAs, cure: CURES.undelivered };
}

function holdsNothing(value: unknown): boolean {
  return value === null || value === undefined || value === "" || typeof value === "boolean";
}

/** The name by which an item's own attribute is judged, where the attribute's name says too little. */
function topLevelName({ type, name, inSource }: Item, key: string): string | undefined {
  // A write-only argument is for secrets, so a literal there is one.
  if (inSource && key.endsWith("_wo")) return "secret";
  if (type === "random_password" && key === "result") return "password";
  return key === "value" || key === "default" ? name : undefined;
}

/** State stores a dynamic value as `{value, type}`, and its marks skip that level. */
function isTypedValue(members: Record<string, unknown>, marks: unknown): boolean {
  const { type } = members;
  if (type === undefined || !("value" in members) || Object.keys(members).length !== 2) return false;
  if (Array.isArray(type)) return type.length > 1 && COLLECTION_TYPE.test(String(type[0]));
  return typeof type === "string" && PRIMITIVE_TYPE.test(type) && !isObject(marks);
}

export function keysOf(path: Path | undefined): Key[] {
  const keys: Key[] = [];
  for (let step = path; step; step = step.parent) keys.unshift(step.key);
  return keys;
}
