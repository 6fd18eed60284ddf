// Reads a vendor's schema off the wire.
import { fromBinary } from "@bufbuild/protobuf";
import type { Type } from "../../framework/values.ts";
import * as v5 from "../gen/tfplugin5_pb.ts";
import * as v6 from "../gen/tfplugin6_pb.ts";
import { type Field, type Fields, type Nested, objectType, type Schema } from "./fields.ts";

const NESTINGS: Partial<Record<v6.Schema_Nesting, Nested["nesting"]>> = {
  [v6.Schema_Nesting.LIST]: "list",
  [v6.Schema_Nesting.SET]: "set",
  [v6.Schema_Nesting.MAP]: "map",
};

export function decodeSchema(protocol: 5 | 6, bytes: Uint8Array): Schema {
  const { version, block } = protocol === 5 ? fromBinary(v5.SchemaSchema, bytes) : fromBinary(v6.SchemaSchema, bytes);
  return { version: Number(version), fields: blockFields(block) };
}

function blockFields(block: v5.Schema_Block | v6.Schema_Block | undefined): Fields {
  const fields = attributeFields(block?.attributes ?? []);
  for (const { typeName, nesting, minItems, maxItems, block: inner } of block?.blockTypes ?? []) {
    const limits = { minItems: Number(minItems), maxItems: Number(maxItems) };
    fields[typeName] = { optional: true, ...nestedField(nesting, blockFields(inner), limits) };
  }
  return fields;
}

function attributeFields(attributes: (v5.Schema_Attribute | v6.Schema_Attribute)[]): Fields {
  const fields: Fields = {};
  for (const attribute of attributes) {
    const { name, required, optional, computed, sensitive, writeOnly } = attribute;
    const object = "nestedType" in attribute ? attribute.nestedType : undefined;
    const shape = object
      ? nestedField(object.nesting, attributeFields(object.attributes))
      : { type: JSON.parse(new TextDecoder().decode(attribute.type)) as Type };
    fields[name] = { ...shape, required, optional, computed, sensitive, writeOnly };
  }
  return fields;
}

function nestedField(wireNesting: v6.Schema_Nesting, fields: Fields, block?: Nested["block"]): Field {
  const nesting = NESTINGS[wireNesting] ?? "single";
  const object = objectType(fields);
  return { type: nesting === "single" ? object : [nesting, object], nested: { nesting, fields, block } };
}
