import { Failure } from "../../core/failure.ts";
import { Dynamic, isKnown, isValues, mapValues, type Type, toNumber, typeAt, UNKNOWN, type Value } from "./values.ts";

const MAX_KEYS_SHOWN = 40;
const NOUNS = {
  string: "a string",
  number: "a number",
  bool: "true or false",
  list: "a list",
  set: "a list",
  tuple: "a list",
  map: "a map",
  object: "an object",
};

/**
 * Gives a value the type `to`, as the CLIs do for an argument. Unlike them it refuses an object's unknown key, which
 * they drop in silence. An error names the value by `path` and never quotes it. `from` is the value's present type.
 */
export function convert(value: Value, to: Type, path: string, from: Type = "dynamic"): Value {
  if (value instanceof Dynamic) return convert(value.value, to, path, value.type);
  if (to === "dynamic") return from === "dynamic" ? value : new Dynamic(from, value);
  if (value === null || value === UNKNOWN) return value;
  const converted = typeof to === "string" ? convertPrimitive(value, to) : convertCollection(value, to, path, from);
  if (converted !== undefined) return converted;
  throw new Failure(`${path} must be ${NOUNS[typeof to === "string" ? to : to[0]]}.`);
}

function convertPrimitive(value: Value, to: "string" | "number" | "bool"): Value | undefined {
  if (Array.isArray(value) || isValues(value)) return undefined;
  const text = String(value);
  if (to === "string") return text;
  if (to === "bool") return text === "true" || text === "false" ? text === "true" : undefined;
  return /^[+-]?\d+(\.\d+)?(e[+-]?\d+)?$/i.test(text) ? toNumber(text) : undefined;
}

function convertCollection(value: Value, to: Exclude<Type, string>, path: string, from: Type): Value | undefined {
  const convertPart = (part: Value, key: string | number): Value =>
    convert(part, typeAt(to, key), `${path}.${key}`, typeAt(from, key));

  if (to[0] === "map") return isValues(value) ? mapValues(value, convertPart) : undefined;
  if (to[0] === "object") {
    if (!isValues(value)) return undefined;
    refuseUnknownKeys(Object.keys(value), Object.keys(to[1]), path);
    return mapValues(to[1], (_, name) => convertPart(value[name] ?? null, name));
  }
  if (!Array.isArray(value) || (to[0] === "tuple" && to[1].length !== value.length)) return undefined;
  const elements = value.map(convertPart);
  return to[0] === "set" ? withoutRepeats(elements) : elements;
}

export function refuseUnknownKeys(given: string[], known: string[], path: string): void {
  const stray = given.find((key) => !known.includes(key));
  if (stray === undefined) return;
  const cure = known.length > MAX_KEYS_SHOWN ? "Check its spelling." : `Its keys are ${known.join(", ")}.`;
  throw new Failure(`${path} has no key "${stray}".`, cure);
}

/** Two elements with an unknown part may yet turn out to differ, so both stay. */
function withoutRepeats(elements: Value[]): Value[] {
  const seen = new Set<string>();
  return elements.filter((element) => {
    const json = JSON.stringify(element);
    const repeated = isKnown(element) && seen.has(json);
    seen.add(json);
    return !repeated;
  });
}
