// The one codec between values and the wire, for our server and for the client that drives a vendor's provider.
import { Decoder, Encoder, ExtData } from "@msgpack/msgpack";
import {
  Decimal,
  Dynamic,
  isValues,
  mapValues,
  type Type,
  toNumber,
  typeAt,
  UNKNOWN,
  type Value,
} from "../framework/values.ts";

const UNKNOWN_ON_WIRE = new ExtData(0, new Uint8Array(1));

// Strings are decoded here because the library drops a leading byte-order mark, and the CLI demands it back.
const utf8 = new TextDecoder("utf-8", { ignoreBOM: true });
const decoder = new Decoder({ rawStrings: true, useBigInt64: true });
const encoder = new Encoder();

/** Reads msgpack, or JSON where a message holds no msgpack. */
export function decodeValue(type: Type, wire: { msgpack?: Uint8Array; json?: Uint8Array } | undefined): Value {
  return fromWire(type, wire?.msgpack?.length ? decoder.decode(wire.msgpack) : parseStateJson(wire?.json));
}

/** JSON whose numbers keep their digits. `fromWire` makes a value of it. */
export function parseStateJson(json: Uint8Array | undefined): unknown {
  return JSON.parse(utf8.decode(json) || "null", (_, value: unknown, context?: { source: string }) =>
    typeof value === "number" && context ? toNumber(context.source) : value,
  );
}

/** The value that parsed msgpack or JSON stands for. An object gets exactly its type's attributes. */
export function fromWire(type: Type, raw: unknown): Value {
  if (raw === null || raw === undefined) return null;
  if (raw instanceof ExtData) return UNKNOWN;
  if (type === "dynamic") return dynamicFromWire(raw);
  if (typeof type === "string") return primitiveFromWire(type, raw);
  const parts = raw as Record<string, unknown>;
  switch (type[0]) {
    case "object":
      return mapValues(type[1], (attributeType, name) => fromWire(attributeType, parts[name]));
    case "map":
      return mapValues(parts, (element) => fromWire(type[1], element));
    default:
      return (raw as unknown[]).map((element, index) => fromWire(typeAt(type, index), element));
  }
}

/** A number arrives as an integer, a float or a string of digits. */
function primitiveFromWire(type: Type, raw: unknown): Value {
  if (!(raw instanceof Uint8Array) && typeof raw !== "bigint") return raw as Value;
  const text = typeof raw === "bigint" ? String(raw) : utf8.decode(raw);
  return type === "number" ? toNumber(text) : text;
}

/** msgpack writes a dynamic value as `[type as JSON, value]`, and JSON as `{type, value}`. */
function dynamicFromWire(raw: unknown): Dynamic {
  const { type, value } = Array.isArray(raw)
    ? { type: JSON.parse(utf8.decode(raw[0])) as Type, value: raw[1] as unknown }
    : (raw as { type: Type; value: unknown });
  return new Dynamic(type, fromWire(type, value));
}

export function encodeValue(value: Value): { msgpack: Uint8Array } {
  return { msgpack: encoder.encode(toMsgpack(value)) };
}

function toMsgpack(value: Value): unknown {
  if (value === UNKNOWN) return UNKNOWN_ON_WIRE;
  if (value instanceof Decimal) return value.digits;
  if (value instanceof Dynamic) return [Buffer.from(JSON.stringify(value.type)), toMsgpack(value.value)];
  if (Array.isArray(value)) return value.map(toMsgpack);
  return isValues(value) ? mapValues(value, toMsgpack) : value;
}
