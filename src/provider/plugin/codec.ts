import { Decoder, Encoder, ExtData } from "@msgpack/msgpack";
import {
  type Attribute,
  type Attributes,
  mapAttributes,
  UNKNOWN,
  type Value,
  type Values,
} from "../framework/schema.ts";

const UNKNOWN_ON_WIRE = new ExtData(0, new Uint8Array(1));

// Strings are decoded here because the library drops a leading byte-order mark, and the CLI demands it back.
const utf8 = new TextDecoder("utf-8", { ignoreBOM: true });
const decoder = new Decoder({ rawStrings: true });
const encoder = new Encoder();

/** An object of this schema, from msgpack or else from JSON. */
export function decodeValues(
  attributes: Attributes,
  wire: { msgpack?: Uint8Array; json?: Uint8Array } | undefined,
): Values | null {
  const raw = wire?.msgpack?.length ? decoder.decode(wire.msgpack) : JSON.parse(utf8.decode(wire?.json) || "null");
  return raw === null ? null : decodeObject(attributes, raw);
}

function decodeObject(attributes: Attributes, raw: Record<string, unknown>): Values {
  return mapAttributes(attributes, (attribute, name) => decodeValue(attribute, raw[name]));
}

function decodeValue(attribute: Attribute, raw: unknown): Value {
  if (raw === null || raw === undefined || raw instanceof ExtData) return decodeText(raw);
  switch (attribute.type) {
    case "string":
      return decodeText(raw);
    case "number":
      return Number(decodeText(raw));
    case "set":
      return (raw as unknown[]).map(decodeText);
    case "map":
      return Object.fromEntries(Object.entries(raw).map(([key, element]) => [key, decodeText(element)]));
    case "object":
      // Keys that the schema lacks are kept, for validation to refuse.
      return {
        ...Object.fromEntries(Object.keys(raw).map((key) => [key, null])),
        ...decodeObject(attribute.attributes, raw as Record<string, unknown>),
      };
  }
}

function decodeText(raw: unknown): Value {
  if (raw instanceof ExtData) return UNKNOWN;
  return raw instanceof Uint8Array ? utf8.decode(raw) : ((raw ?? null) as Value);
}

export function encodeValues(values: Values | null): { msgpack: Uint8Array } {
  return { msgpack: encoder.encode(toWire(values)) };
}

function toWire(value: Value): unknown {
  if (value === UNKNOWN) return UNKNOWN_ON_WIRE;
  if (value === null || typeof value !== "object") return value;
  if (Array.isArray(value)) return value.map(toWire);
  return Object.fromEntries(Object.entries(value).map(([name, inner]) => [name, toWire(inner)]));
}
