import { Secret } from "./secret.ts";
import { isObject } from "./text.ts";

/** A JSON object with each string in it made a Secret, at any depth. `revealAsJson` is the way back. */
export function conceal(object: Record<string, unknown>): Record<string, unknown> {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, concealValue(value)]));
}

function concealValue(value: unknown): unknown {
  if (typeof value === "string") return new Secret(value);
  if (Array.isArray(value)) return value.map(concealValue);
  return isObject(value) ? conceal(value) : value;
}
