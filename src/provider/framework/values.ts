// The CLIs' values and types, apart from any encoding.

/** A value that the CLI will know only after apply. */
export const UNKNOWN: unique symbol = Symbol("unknown");
export type Unknown = typeof UNKNOWN;

/** A type as the plugin protocol writes it in JSON. */
export type Type =
  | "string"
  | "number"
  | "bool"
  | "dynamic"
  | ["list" | "set" | "map", Type]
  | ["object", Record<string, Type>]
  | ["tuple", Type[]];

/** The only symbol is UNKNOWN. */
export type Value = string | number | Decimal | boolean | null | symbol | Dynamic | Value[] | Values;
export interface Values {
  [name: string]: Value;
}

/** A value with its type, in a place where the schema allows any. */
export class Dynamic {
  constructor(
    readonly type: Type,
    readonly value: Value,
  ) {}
}

/** A number that a 64-bit float would alter, kept as its digits. */
export class Decimal {
  constructor(readonly digits: string) {}

  toString(): string {
    return this.digits;
  }

  toJSON(): unknown {
    return (JSON as unknown as { rawJSON(text: string): unknown }).rawJSON(this.digits);
  }
}

export function toNumber(digits: string): number | Decimal {
  return String(Number(digits)) === digits ? Number(digits) : new Decimal(digits);
}

/** An object or a map. */
export function isValues(value: Value | undefined): value is Values {
  if (typeof value !== "object" || value === null) return false;
  return !(Array.isArray(value) || value instanceof Dynamic || value instanceof Decimal);
}

/** What a Dynamic holds. Any other value is given back as it is. */
export function unwrap(value: Value | undefined): Value {
  return value instanceof Dynamic ? value.value : (value ?? null);
}

/** Whether no part of the value is unknown. */
export function isKnown(value: Value): boolean {
  if (value instanceof Dynamic) return isKnown(value.value);
  if (Array.isArray(value) || isValues(value)) return Object.values(value).every(isKnown);
  return value !== UNKNOWN;
}

/** The type of one element or attribute of a value of this type. */
export function typeAt(type: Type, key: string | number): Type {
  if (typeof type === "string") return "dynamic";
  if (type[0] === "object") return type[1][key] ?? "dynamic";
  if (type[0] === "tuple") return type[1][Number(key)] ?? "dynamic";
  return type[1];
}

export function mapValues<From, To>(
  object: Record<string, From>,
  change: (value: From, key: string) => To,
): Record<string, To> {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value, key)]));
}
