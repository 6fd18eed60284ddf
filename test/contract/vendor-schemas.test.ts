// The vendors' real schemas, and nested blocks, through the code that converts and redacts values.
import { describe, expect, onTestFinished, test } from "vitest";
import { tool } from "../../scripts/tools.ts";
import { Dynamic, mapValues, UNKNOWN } from "../../src/provider/framework/values.ts";
import { PluginClient } from "../../src/provider/plugin/client/client.ts";
import { objectType } from "../../src/provider/plugin/client/fields.ts";
import { decodeValue, encodeValue } from "../../src/provider/plugin/codec.ts";
import { overlay, requireComplete, toConfig } from "../../src/provider/vendor/arguments.ts";
import { nameOf, namesWhere, typeWithout, valuesOf, without } from "../../src/provider/vendor/hidden.ts";
import { propose, withConfigured } from "../../src/provider/vendor/proposal.ts";
import { Home } from "../support/home.ts";

function valueOfType(type, text) {
  if (typeof type === "string")
    return { string: text, number: 1.5, bool: true, dynamic: new Dynamic("string", text) }[type];
  if (type[0] === "object") return mapValues(type[1], (part) => valueOfType(part, text));
  if (type[0] === "tuple") return type[1].map((part) => valueOfType(part, text));
  return type[0] === "map" ? { key: valueOfType(type[1], text) } : [valueOfType(type[1], text)];
}

/** A value for every field that `wanted` accepts. Only what is sensitive holds the text "s3cret". */
function fill(fields, wanted = () => true) {
  const filled = mapValues(fields, ({ type, sensitive, nested }) => {
    if (sensitive || !nested) return valueOfType(type, sensitive ? "s3cret" : "open");
    const block = fill(nested.fields, wanted);
    return { single: block, map: { key: block } }[nested.nesting] ?? [block];
  });
  return Object.fromEntries(Object.entries(filled).filter(([name]) => wanted(fields[name])));
}

test.each([
  ["aws", "aws_iam_access_key"],
  ["google", "google_service_account_key"],
  ["azuread", "azuread_application_password"],
])("each resource of %s that has a secret converts to and from a value, and loses its secrets", async (name, known) => {
  const environment = { env: new Home().env, platform: process.platform, now: Date.now };
  const client = await PluginClient.start(name, await tool(`terraform-provider-${name}`), environment);
  onTestFinished(() => client.close());
  const schemas = await client.schemas();
  const checked = [];
  for (const resource of schemas.resourceNames) {
    const { fields } = schemas.resource(resource);
    const secrets = new Set(namesWhere(fields, ({ sensitive }) => sensitive));
    if (secrets.size === 0) continue;
    checked.push(resource);
    const [type, state] = [objectType(fields), fill(fields)];
    expect(decodeValue(type, encodeValue(state)), resource).toEqual(state);

    const visible = new Dynamic(typeWithout(type, secrets), without(state, type, secrets));
    expect(decodeValue("dynamic", encodeValue(visible)), resource).toEqual(visible);
    expect(JSON.stringify(visible), resource).not.toContain("s3cret");

    const args = fill(fields, ({ required, optional }) => required || optional);
    const config = toConfig(fields, args, "arguments");
    expect(decodeValue(type, encodeValue(config)), resource).toMatchObject(args);
  }
  expect(checked).toContain(known);
});

describe.each(["list", "set"])("a %s of blocks", (nesting) => {
  const user = {
    name: { type: "string", required: true },
    password: { type: "string", required: true, sensitive: true },
    uid: { type: "number", computed: true },
  };
  const nested = { nesting, fields: user, block: { minItems: 1, maxItems: 2 } };
  const fields = { user: { type: [nesting, objectType(user)], optional: true, nested } };
  const type = objectType(fields);
  const prior = { user: [1, 2].map((uid) => ({ name: `u${uid}`, password: null, uid })) };

  function configure(open, secret) {
    const names = new Set();
    const config = overlay(
      fields,
      toConfig(fields, open, "arguments"),
      toConfig(fields, secret, "arguments_wo"),
      names,
    );
    requireComplete(fields, config, "arguments");
    return { config, names };
  }

  test("takes one attribute from arguments_wo, and plans no change for it", () => {
    const { config, names } = configure(
      { user: [{ name: "u1" }, { name: "u2" }] },
      { user: [{ password: "a" }, { password: "b" }] },
    );
    expect([...names]).toEqual(["user.password"]);
    expect([...valuesOf(config, type, names)]).toEqual([
      ["user.0.password", "a"],
      ["user.1.password", "b"],
    ]);
    if (nesting === "set") config.user.reverse();
    const filled = withConfigured(fields, prior, config, names);
    expect(filled.user.map(({ password }) => password)).toEqual(["a", "b"]);
    expect(propose(fields, filled, config).user.toSorted((a, b) => a.uid - b.uid)).toEqual(filled.user);
  });

  test("takes the same secret for two blocks", () => {
    const { config } = configure(
      { user: [{ name: "u1" }, { name: "u2" }] },
      { user: [{ password: "a" }, { password: "a" }] },
    );
    expect(config.user).toMatchObject([
      { name: "u1", password: "a" },
      { name: "u2", password: "a" },
    ]);
  });

  test("may be one object or unknown, and is checked as the CLI would", () => {
    expect(configure({ user: { name: "u" } }, { user: { password: "a" } }).config.user).toHaveLength(1);
    expect(configure({ user: UNKNOWN }, null).config.user).toBe(UNKNOWN);
    expect(() => configure(null, null)).toThrow(/user needs at least 1/);
    expect(() => configure({ user: { name: "u" } }, null)).toThrow(/user.0.password is required/);
    expect(() => configure({ user: { name: "u" } }, { user: { name: "v" } })).toThrow(/Both .* set user.name/);
    expect(() => configure(null, { user: ["a", "b", "c"].map((name) => ({ name, password: name })) })).toThrow(
      /at most 2/,
    );
  });

  test("has attributes that are named with or without an index", () => {
    for (const location of ["user.password", "user.0.password"])
      expect(nameOf(location, type, "secrets")).toBe("user.password");
    expect(() => nameOf("user.pasword", type, "secrets")).toThrow(/does not have/);
  });
});
