import { Failure } from "../../core/failure.ts";
import { isObject, parseJson } from "../../core/text.ts";
import { CURES } from "./cures.ts";

/** One thing in a file that has an address: a resource's instance, an output, a variable, or a host's credentials. */
export interface Item {
  address: string;
  value: unknown;
  /** Mirrors `value`, with `true` where it is sensitive, as `sensitive_values` does in `show -json`. */
  marks?: unknown;
  /** The resource's type. */
  type?: string;
  /** The name of an output or variable, by which its value is judged. */
  name?: string;
  /** The value holds the configuration's literals, and not what they come to. */
  inSource?: boolean;
  /** If given, the item is one finding with this attribute and reason, whatever the rules say. */
  reportAs?: { attribute: string; reason: string };
  cure: string;
}

/** What a reader makes of a file. */
export interface Content {
  items: Item[];
  encrypted?: boolean;
  /** What the file cannot show, for the report. */
  note?: string;
  /** The cure for every finding, where the file as a whole should go. */
  cure?: string;
  /** A step that goes before each finding's own cure. */
  firstStep?: string;
}

export interface Source {
  file: string;
  /** Gives `undefined` for a file that turns out to be none of our business, and fails if it cannot be read. */
  read(): Promise<Content | undefined>;
}

export type Key = string | number;

export const MAX_DEPTH = 200;

export function tooDeep(): Failure {
  return new Failure(`It nests values more than ${MAX_DEPTH} levels deep, which is the limit.`);
}

export function damaged(): Failure {
  return new Failure("It is cut off or damaged.", "Get a whole copy, or delete it.");
}

export function unknownVersion(what: string, known: string): Failure {
  return new Failure(`It is ${what} of an unknown version.`, `Only format ${known} can be read.`);
}

/** An absent value is empty. Any other shape is refused, because skipping it could hide a secret. */
export function object(value: unknown): Record<string, unknown> {
  if (isObject(value)) return value;
  if (value === undefined || value === null) return {};
  throw damaged();
}

export function list(value: unknown): unknown[] {
  if (Array.isArray(value)) return value;
  if (value === undefined || value === null) return [];
  throw damaged();
}

export const objects = (value: unknown): Record<string, unknown>[] => list(value).map(object);

/** Marks for these paths. A step that is no key, such as a set's element, marks all that holds it. */
export function marksAt(paths: unknown[][]): unknown {
  let marks: unknown;
  for (const path of paths) marks = withMark(marks, path, 0);
  return marks;
}

function withMark(marks: unknown, path: unknown[], depth: number): unknown {
  const step = path[depth];
  if (marks === true || depth > MAX_DEPTH || (typeof step !== "string" && typeof step !== "number")) return true;
  const inner = (marks ?? Object.create(null)) as Record<Key, unknown>;
  inner[step] = withMark(inner[step], path, depth + 1);
  return inner;
}

const RESOURCE_ADDRESS = /^(?:module\.[^.[]+(?:\[(?:\d+|"(?:[^"\\]|\\.)*")\])?\.)*(data\.|ephemeral\.)?([^.]+)/;

/** Gives the parts that all items of one resource instance share. */
export function instanceAt(address: string, deposed: unknown): Pick<Item, "address" | "type" | "cure"> {
  const [, mode, type] = RESOURCE_ADDRESS.exec(address) ?? [];
  if (deposed) return { address: `${address} (deposed ${deposed})`, type, cure: CURES.deposed };
  if (mode === "data.") return { address, type, cure: CURES.data };
  return { address, type, cure: type === "sealed_resource" ? CURES.sealed : CURES.resource };
}

export function outputItem(name: string, value: unknown, marks: unknown): Item {
  return { address: `output.${name}`, name, value: { value }, marks: { value: marks }, cure: CURES.output };
}

export function variableItem(name: string, value: unknown, sensitive: boolean): Item {
  return { address: `var.${name}`, name, value: { value }, marks: { value: sensitive }, cure: CURES.variable };
}

/** The parts of a file that no reader knows are searched too, each under its own name. */
export function otherItems(parts: Record<string, unknown>): Item[] {
  return Object.entries(parts).map(([address, value]) => ({ address, value: { value }, cure: CURES.other }));
}

const INSTANCE_KEY = /\[(\d+|"(?:[^"\\]|\\.)*")\]/;

/** An address in pieces. The instance keys have the odd indexes, and a `for_each` key keeps its quotes. */
export const splitAddress = (address: string): string[] => address.split(INSTANCE_KEY);

export const unquote = (key: string): string => String(parseJson(key) ?? key.slice(1, -1));
