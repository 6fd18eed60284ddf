import type { MessageInitShape } from "@bufbuild/protobuf";
import { SCHEMA_VERSION } from "../framework/engine.ts";
import { type Attribute, type Attributes, holdsSecret } from "../framework/schema.ts";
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

/**
 * The CLIs drop an object's misspelt key in silence, and a misspelt address would send a credential to the default
 * one. A map keeps every key for us to check. Resources cannot do the same, since a map's keys can have no default.
 */
export function objectsAsMaps(attributes: Attributes): Attributes {
  const asMap = (attribute: Attribute): Attribute => {
    if (attribute.type !== "object") return attribute;
    const description = `${attribute.description} Its keys are ${Object.keys(attribute.attributes).join(", ")}.`;
    return { type: "map", description, sensitive: holdsSecret(attribute.attributes) || undefined };
  };
  return Object.fromEntries(Object.entries(attributes).map(([name, attribute]) => [name, asMap(attribute)]));
}

function wireAttributes(attributes: Attributes): MessageInitShape<typeof Schema_AttributeSchema>[] {
  return Object.entries(attributes).map(([name, attribute]) => ({
    name,
    description: attribute.description,
    descriptionKind: StringKind.MARKDOWN,
    required: attribute.required,
    optional: !attribute.required && !attribute.computed,
    // Only a computed attribute may be planned with a default.
    computed: attribute.computed || attribute.default !== undefined,
    sensitive: attribute.sensitive,
    ...(attribute.type === "object"
      ? { nestedType: { nesting: Schema_Object_Nesting.SINGLE, attributes: wireAttributes(attribute.attributes) } }
      : { type: Buffer.from(JSON.stringify(TYPES[attribute.type])) }),
  }));
}
