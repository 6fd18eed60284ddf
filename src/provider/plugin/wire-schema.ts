import type { MessageInitShape } from "@bufbuild/protobuf";
import { SCHEMA_VERSION } from "../framework/engine.ts";
import type { Attributes } from "../framework/schema.ts";
import {
  type Schema_AttributeSchema,
  Schema_Object_Nesting,
  type SchemaSchema,
  StringKind,
} from "./gen/tfplugin6_pb.ts";

const TYPES = { string: "string", number: "number", set: ["set", "string"], map: ["map", "string"] };

export function wireSchema({
  description,
  attributes,
}: {
  description: string;
  attributes: Attributes;
}): MessageInitShape<typeof SchemaSchema> {
  const block = { description, descriptionKind: StringKind.MARKDOWN, attributes: wireAttributes(attributes) };
  return { version: BigInt(SCHEMA_VERSION), block };
}

function wireAttributes(attributes: Attributes): MessageInitShape<typeof Schema_AttributeSchema>[] {
  return Object.entries(attributes).map(([name, attribute]) => ({
    name,
    description: attribute.description,
    descriptionKind: StringKind.MARKDOWN,
    required: attribute.required,
    optional: !attribute.required && !attribute.readOnly,
    // Only a computed attribute may be planned with a default.
    computed: attribute.readOnly || attribute.default !== undefined,
    sensitive: attribute.sensitive,
    ...(attribute.type === "object"
      ? { nestedType: { nesting: Schema_Object_Nesting.SINGLE, attributes: wireAttributes(attribute.attributes) } }
      : { type: Buffer.from(JSON.stringify(TYPES[attribute.type])) }),
  }));
}
