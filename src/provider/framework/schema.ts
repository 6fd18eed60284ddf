import { isObject } from "../../core/text.ts";

/** A value that the CLI will know only after apply. */
export const UNKNOWN: unique symbol = Symbol("unknown");
export type Unknown = typeof UNKNOWN;

export type Value = string | number | null | Unknown | Value[] | Values;
export interface Values {
  [name: string]: Value;
}

interface Typed<Type extends string, T, Context> {
  type: Type;
  description: string;
  /** Without one of these two, an attribute is an optional argument. */
  required?: true;
  computed?: true;
  sensitive?: true;
  default?: T;
  /** A change to any other argument replaces the resource. */
  inPlace?: true;
  /** Throws a Failure for a value that can never work. */
  check?(value: T): unknown;
  /** Whether two different spellings mean the same, and so are no change. */
  same?(a: T, b: T, context: Context): boolean | Promise<boolean>;
}

export type Attribute<Context = never> =
  | Typed<"string", string, Context>
  | Typed<"number", number, Context>
  | Typed<"set", string[], Context>
  | Typed<"map", Record<string, string>, Context>
  | (Typed<"object", never, Context> & { attributes: Attributes<Context> });

export type Attributes<Context = never> = Record<string, Attribute<Context>>;

interface Types {
  string: string;
  number: number;
  set: string[];
  map: Record<string, string>;
}

type TypeOf<A> = A extends { attributes: infer Nested }
  ? Known<Nested>
  : A extends { type: keyof Types }
    ? Types[A["type"]]
    : never;

/** The values of a schema's attributes at apply, when all are known. */
export type Known<A> = {
  -readonly [Name in keyof A]: A[Name] extends { required: true } | { default: unknown }
    ? TypeOf<A[Name]>
    : TypeOf<A[Name]> | null;
};

/** The same at validate and plan. What lies inside a set, map or object may be unknown too. */
export type Draft<A> = { [Name in keyof A]: Known<A>[Name] | Unknown };

export function isValues(value: Value | undefined): value is Values {
  return isObject(value);
}

export function isKnown(value: Value): boolean {
  return value !== UNKNOWN && (typeof value !== "object" || value === null || Object.values(value).every(isKnown));
}

export function holdsSecret(attributes: Attributes): boolean {
  return Object.values(attributes).some(({ sensitive }) => sensitive);
}

/** An object with exactly the schema's attributes. */
export function mapAttributes<Context>(
  attributes: Attributes<Context>,
  value: (attribute: Attribute<Context>, name: string) => Value,
): Values {
  const values: Values = {};
  for (const name in attributes) values[name] = value(attributes[name] as Attribute<Context>, name);
  return values;
}

export function withDefaults<Context>(attributes: Attributes<Context>, config: Values): Values {
  return mapAttributes(attributes, (attribute, name) => {
    const value = config[name] ?? attribute.default ?? null;
    return attribute.type === "object" && isValues(value) ? withDefaults(attribute.attributes, value) : value;
  });
}
