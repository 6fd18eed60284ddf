import { create, type MessageInitShape, toBinary } from "@bufbuild/protobuf";
import { type Attribute, type Attributes, declaredTypeOf, holdsSecret } from "../../framework/schema.ts";
import { type Schema_AttributeSchema, SchemaSchema, StringKind } from "../gen/tfplugin6_pb.ts";

interface Described {
  description: string;
  attributes: Attributes;
  schemaVersion?: number;
}

/** The schema of one of our providers or resources. */
export function wireSchema(described: Described): Uint8Array {
  const { description, schemaVersion } = described;
  const attributes = Object.entries(described.attributes).map(([name, attribute]) => ({
    ...wireAttribute(attribute),
    name,
    // The CLI lets a plan differ from a null argument only if it is computed: for a default, or to keep an object's
    // prior null, whose type may differ. A provider's own configuration is not planned.
    computed:
      schemaVersion !== undefined && (attribute.computed || "default" in attribute || "attributes" in attribute),
  }));
  const block = { description, descriptionKind: StringKind.MARKDOWN, attributes };
  return toBinary(SchemaSchema, create(SchemaSchema, { version: BigInt(schemaVersion ?? 0), block }));
}

function wireAttribute(attribute: Attribute): MessageInitShape<typeof Schema_AttributeSchema> {
  const keys = attribute.type === "object" ? ` Its keys are ${Object.keys(attribute.attributes).join(", ")}.` : "";
  return {
    type: Buffer.from(JSON.stringify(declaredTypeOf(attribute))),
    description: attribute.description + keys,
    descriptionKind: StringKind.MARKDOWN,
    required: attribute.required,
    optional: !attribute.required && !attribute.computed,
    writeOnly: attribute.writeOnly,
    sensitive: holdsSecret(attribute),
  };
}
