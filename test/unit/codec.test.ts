import { ExtData, encode } from "@msgpack/msgpack";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { UNKNOWN } from "../../src/provider/framework/schema.ts";
import { decodeValues, encodeValues } from "../../src/provider/plugin/codec.ts";

const flat = { text: { type: "string" }, count: { type: "number" }, set: { type: "set" }, map: { type: "map" } };
const schema = { ...flat, nested: { type: "object", attributes: flat } };
const nothing = { text: null, count: null, set: null, map: null, nested: null };

test("values round-trip, null and unknown ones too", async () => {
  const maybe = (arbitrary) => fc.oneof(arbitrary, fc.constantFrom(null, UNKNOWN));
  const text = fc.oneof(
    fc.string({ unit: "binary" }),
    fc.string({ minLength: 300, maxLength: 400 }).map((long) => `\ufeff${long}`),
  );
  const keys = fc.string({ unit: "binary" }).filter((key) => key !== "__proto__");
  const count = fc.oneof(
    fc.maxSafeInteger(),
    fc.double({ noNaN: true }).map((n) => n + 0),
  );
  const fields = {
    text: maybe(text),
    count: maybe(count),
    set: maybe(fc.array(maybe(text))),
    map: maybe(fc.dictionary(keys, maybe(text))),
  };
  const property = fc.property(fc.record({ ...fields, nested: maybe(fc.record(fields)) }), (values) => {
    expect(decodeValues(schema, encodeValues(values))).toEqual(values);
  });
  await fc.assert(property, { numRuns: 500 });
});

test("a number may be a decimal string, any extension is unknown, and JSON stands in for empty msgpack", () => {
  const msgpack = encode({ count: "30.5", text: new ExtData(12, Uint8Array.of(0x80)) });
  expect(decodeValues(schema, { msgpack })).toEqual({ ...nothing, count: 30.5, text: UNKNOWN });
  expect(decodeValues(schema, { msgpack: new Uint8Array(), json: Buffer.from('{"count":3,"dropped":1}') })).toEqual({
    ...nothing,
    count: 3,
  });
  expect(decodeValues(schema, encodeValues(null))).toBeNull();
});
