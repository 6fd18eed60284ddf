import { convert } from "./convert.ts";
import { isValues, mapValues, type Type, type Unknown, type Value, type Values } from "./values.ts";

interface Typed<Kind extends string, T, Context> {
  type: Kind;
  description: string;
  /** Without one of these two, an attribute is an optional argument. */
  required?: true;
  computed?: true;
  sensitive?: true;
  /** It may be ephemeral. It is only ever in the configuration, and null in a plan and in state. */
  writeOnly?: true;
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
  | Typed<"dynamic", Value, Context>
  | (Typed<"object", never, Context> & { attributes: Attributes<Context> });

export type Attributes<Context = never> = Record<string, Attribute<Context>>;

interface Types {
  string: string;
  number: number;
  set: string[];
  map: Record<string, string>;
  dynamic: Value;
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

export function typeOf(attribute: Attribute): Type {
  if (attribute.type === "object") return ["object", mapValues(attribute.attributes, typeOf)];
  return attribute.type === "set" || attribute.type === "map" ? [attribute.type, "string"] : attribute.type;
}

/**
 * The type that the CLI is told. It would drop an object's misspelt key in silence, and a misspelt address would send
 * a credential to the default one. So an object is dynamic to the CLI, and we check its keys.
 */
export function declaredTypeOf(attribute: Attribute): Type {
  return attribute.type === "object" ? "dynamic" : typeOf(attribute);
}

export function holdsSecret(attribute: Attribute): boolean {
  return attribute.sensitive ?? (attribute.type === "object" && Object.values(attribute.attributes).some(holdsSecret));
}

/** Valid values as our code reads them: with every attribute of the schema, objects converted and defaults filled in. */
export function resolve(attributes: Attributes, values: Values): Values {
  return mapValues(attributes, (attribute, name): Value => {
    const value = values[name] ?? attribute.default ?? null;
    if (attribute.type !== "object") return value;
    const object = convert(value, typeOf(attribute), name);
    return isValues(object) ? resolve(attribute.attributes, object) : object;
  });
}
