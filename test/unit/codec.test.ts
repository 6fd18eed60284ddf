import { ExtData, encode } from "@msgpack/msgpack";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { convert } from "../../src/provider/framework/convert.ts";
import { Decimal, Dynamic, isKnown, UNKNOWN } from "../../src/provider/framework/values.ts";
import { decodeValue, encodeValue } from "../../src/provider/plugin/codec.ts";

const key = fc.string({ unit: "binary", maxLength: 5 }).filter((name) => name !== "__proto__");
const few = { maxLength: 3, maxKeys: 3, noNullPrototype: true };
const PRIMITIVES = {
  string: fc.oneof(
    fc.string({ unit: "binary" }),
    fc.string({ minLength: 300, maxLength: 400 }).map((long) => `\ufeff${long}`),
  ),
  number: fc.oneof(
    fc.maxSafeInteger(),
    fc.double({ noNaN: true, noDefaultInfinity: true }).map((n) => n + 0),
    fc.bigInt(10n ** 25n, 10n ** 40n).map((n) => new Decimal(`${n}.5`)),
  ),
  bool: fc.boolean(),
};

const { anyType } = fc.letrec((tie) => ({
  anyType: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom("string", "number", "bool", "dynamic"),
    fc.tuple(fc.constantFrom("list", "set", "map"), tie("anyType")),
    fc.tuple(fc.constant("object"), fc.dictionary(key, tie("anyType"), few)),
    fc.tuple(fc.constant("tuple"), fc.array(tie("anyType"), few)),
  ),
}));

function anyValue(type) {
  const [kind, inner] = typeof type === "string" ? [type] : type;
  const known = {
    dynamic: () =>
      fc.constantFrom("bool", ["list", "number"]).chain((own) => anyValue(own).map((value) => new Dynamic(own, value))),
    list: () => fc.array(anyValue(inner), few),
    set: () => fc.array(anyValue(inner), few),
    map: () => fc.dictionary(key, anyValue(inner), few),
    tuple: () => fc.tuple(...inner.map(anyValue)),
    object: () => fc.record(Object.fromEntries(Object.entries(inner).map(([name, part]) => [name, anyValue(part)]))),
  };
  return fc.oneof({ arbitrary: PRIMITIVES[kind] ?? known[kind](), weight: 6 }, fc.constantFrom(null, UNKNOWN));
}

test("a value of any type comes back equal from msgpack, and a known one from JSON", async () => {
  const typedValue = anyType.chain((type) => fc.tuple(fc.constant(type), anyValue(type)));
  const property = fc.property(typedValue, ([type, value]) => {
    expect(decodeValue(type, encodeValue(value)), "msgpack").toEqual(value);
    if (isKnown(value)) expect(decodeValue(type, { json: Buffer.from(JSON.stringify(value)) }), "JSON").toEqual(value);
  });
  await fc.assert(property, { numRuns: 1000 });
});

test("a number may be a string of digits or a 64-bit integer, and any extension is unknown", () => {
  const type = ["tuple", ["number", "number", "string"]];
  const msgpack = encode(["30.5", 2n ** 63n - 1n, new ExtData(12, Uint8Array.of(0x80))], { useBigInt64: true });
  expect(decodeValue(type, { msgpack })).toEqual([30.5, new Decimal("9223372036854775807"), UNKNOWN]);
});

test("an object gets exactly its type's attributes", () => {
  const json = Buffer.from('{"count":3,"dropped":1}');
  const type = ["object", { count: "number", absent: "string" }];
  expect(decodeValue(type, { msgpack: new Uint8Array(), json })).toEqual({ count: 3, absent: null });
});

test.each([
  [300, "string", "300"],
  ["true", "bool", true],
  ["1.5", "number", 1.5],
  [
    [1, "1", UNKNOWN, UNKNOWN],
    ["set", "string"],
    ["1", UNKNOWN, UNKNOWN],
  ],
  [{ a: 1 }, ["object", { a: "string", b: "bool" }], { a: "1", b: null }],
  [new Dynamic(["map", "bool"], { a: true }), ["object", { a: "dynamic" }], { a: new Dynamic("bool", true) }],
])("%j converts to %j", (value, type, converted) => {
  expect(convert(value, type, "x")).toEqual(converted);
});

test.each([
  [{ a: ["s3cret"] }, ["map", ["list", "number"]], /^x\.a\.0 must be a number\.$/],
  ["s3cret", ["list", "string"], /^x must be a list\.$/],
  [{ b: "s3cret" }, ["object", { a: "string" }], /^x has no key "b"\. Its keys are a\.$/],
])("%j is refused as %j, by its path alone", (value, type, message) => {
  expect(() => convert(value, type, "x")).toThrow(message);
});
