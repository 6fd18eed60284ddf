// A vendor's schema as plain data.
import { mapValues, type Type } from "../../framework/values.ts";

/** An attribute or a nested block. */
export interface Field {
  type: Type;
  required?: boolean;
  optional?: boolean;
  computed?: boolean;
  sensitive?: boolean;
  writeOnly?: boolean;
  nested?: Nested;
}

export type Fields = Record<string, Field>;

export interface Nested {
  nesting: "single" | "list" | "set" | "map";
  fields: Fields;
  /** Set for a block, which unlike an attribute is empty and not null when it is left out. */
  block?: { minItems: number; maxItems: number };
}

export interface Schema {
  version: number;
  fields: Fields;
}

export function objectType(fields: Fields): Type {
  return ["object", mapValues(fields, ({ type }) => type)];
}
