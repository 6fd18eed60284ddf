import { generateKeyPairSync } from "node:crypto";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { encryptAsJwe, parsePublicKey } from "../../src/core/rsa.ts";
import { Secret } from "../../src/core/secret.ts";
import { readSource } from "../../src/helper/scan/readers/source.ts";
import { readState } from "../../src/helper/scan/readers/state.ts";
import { Needles } from "../../src/helper/scan/rules/needles.ts";
import { scan } from "../../src/helper/scan/scan.ts";
import { recipient } from "../support/keys.ts";
import { plant, resource, stateOf } from "../support/scan.ts";

async function findingsIn(items) {
  const { findings, unread } = await scan([{ file: "file", read: async () => ({ items }) }]);
  expect(unread).toEqual([]);
  return findings.map(({ address, attribute, reason }) => `${address} ${attribute}: ${reason}`);
}

const found = (...resources) => findingsIn(readState(JSON.parse(stateOf(resources))).items);
const marked = (value) => resource("a.secret", { value }, { marked: ["value"] });
const letters = (length) => "aB3dE9xQ".repeat(20).slice(0, length);
const secret = plant();

describe("a shape", () => {
  const pem = (type, options) => generateKeyPairSync(type, options).privateKey.export({ type: "pkcs8", format: "pem" });

  test.each([
    ["a private key", pem("ed25519")],
    ["a private key", JSON.stringify({ a: pem("ec", { namedCurve: "P-256" }) })],
    ["a private key", btoa(`data: ${btoa(pem("ed25519"))}`)],
    ["a private key", `AGE-SECRET-KEY-1${letters(58).toUpperCase()}`],
    ["a Vault token", `hvs.${letters(24)}`],
    ["an HCP Terraform token", `${letters(14)}.atlasv1.${letters(67)}`],
    ["a GitLab token", `gldt-${letters(20)}`],
    ["a Google credential", `GOCSPX-${letters(28)}`],
    ["a SendGrid key", `SG.${letters(22)}.${letters(43)}`],
    ["a Stripe key", `sk_live_${letters(24)}`],
    ["a JSON Web Token", `eyJ${letters(20)}.eyJ${letters(20)}.${letters(43)}`],
    ["a signed URL", `https://a.test/b?sv=1&sig=${letters(44)}`],
    ["a password in a URL", "redis://:p4ss!word@cache.test:6379"],
    ["an Authorization header", `curl -H "Authorization: Bearer ${letters(32)}"`],
    ["a token that matches the rule for github", `# secretlint-disable\nghp_${letters(36)}`],
    ["a token that matches the rule for slack", `https://hooks.slack.com/services/T0A/B0A/${letters(24)}`],
  ])("is known: %s", async (what, text) => {
    expect(await found(resource("a.b", { before: "x", text, after: "y" }))).toEqual([`a.b text: holds ${what}`]);
  });

  test("is reported where it is, among texts in other scripts", async () => {
    const attributes = { a: "пароль", b: `hvs.${letters(24)}`, c: "plain", d: `ключ sk_live_${letters(24)}`, e: "鍵" };
    expect(await found(resource("a.b", attributes))).toEqual([
      "a.b b: holds a Vault token",
      "a.b d: holds a Stripe key",
    ]);
  });
});

describe("a name", () => {
  test.each([
    [{ admin_password: "hunter2" }, "admin_password"],
    [{ environment: [{ variables: { DB_PASSWORD: secret } }] }, "environment[0].variables.DB_PASSWORD"],
    [{ settings: { "auth.clientSecret": secret } }, 'settings["auth.clientSecret"]'],
    [{ set: [{ name: "apiKey", value: secret }] }, "set[0].value"],
    [{ primary_key: letters(44) }, "primary_key"],
    [{ values: `db:\n  password: ${secret}\n` }, "values"],
    [{ connection: `Server=a;Password=${secret};` }, "connection"],
    [{ body: JSON.stringify({ a: { token: secret } }) }, "body"],
  ])("gives away %j", async (attributes, attribute) => {
    expect(await found(resource("a.b", attributes))).toEqual([expect.stringContaining(`a.b ${attribute}: `)]);
  });

  test("of ours holds a name, but an argument of the vendor's may be a secret", async () => {
    const typed = (value) => ({ value, type: ["object", {}] });
    const attributes = {
      fields: { AWS_SECRET_ACCESS_KEY: "secret", password: "result" },
      secrets: ["token"],
      vault_kv: typed({ path: "secret/a", field: "password" }),
      arguments: typed({ password: secret }),
    };
    expect(await found(resource("sealed_resource.a", attributes))).toEqual([
      "sealed_resource.a arguments.password: named like a secret",
    ]);
  });
});

describe("a copy", () => {
  const COPY = "a copy of a.secret.value";

  test("of any secret is found in base64, wherever it starts", async () => {
    const ascii = fc.string({ maxLength: 12 });
    await fc.assert(
      fc.asyncProperty(fc.string({ minLength: 6 }), ascii, ascii, ascii, async (middle, before, after, outer) => {
        const value = `Z!${middle}9`;
        const text = outer + btoa(`.${before}${value}${after}`);
        const findings = await found(marked(value), resource("b.c", { text }));
        expect(findings).toContain(`b.c text: ${COPY}`);
      }),
    );
  });

  test.each([
    ["in private state", secret, {}, { private: btoa(JSON.stringify({ a: btoa(`"${secret}"`) })) }, "private"],
    ["in an identity", secret, {}, { identity: { id: secret } }, "identity.id"],
    ["as a map's key", secret, { tags: { [secret]: "a" } }, {}, "tags"],
    ["in wrapped base64", secret, { a: btoa(`${"x".repeat(50)}${secret}`).replace(/.{76}/g, "$&\r\n") }, {}, "a"],
    ["in UTF-16", secret, { a: Buffer.from(`echo ${secret}`, "utf16le").toString("base64") }, {}, "a"],
    ["in a query", "two words&1", { a: "q=two+words%261" }, {}, "a"],
    ["in another script", "пароль-секрет", { a: Buffer.from("пароль-секрет").toString("base64") }, {}, "a"],
    ["without its line break", `${secret}\n`, { a: secret }, {}, "a"],
    ["out of marked JSON", JSON.stringify({ a: secret }), { a: `x${secret}` }, {}, "a"],
    ["out of marked base64", btoa(secret), { a: secret }, {}, "a"],
    ["whole, if it is short", "s3cr3t", { a: "s3cr3t", b: "as3cr3t", c: "longer s3cr3t" }, {}, "a"],
    ["if it is a webhook", `https://a.test/${letters(30)}`, { a: `https://a.test/${letters(30)}` }, {}, "a"],
  ])("is found %s", async (_, value, attributes, instance, attribute) => {
    expect(await found(marked(value), resource("b.c", attributes, instance))).toEqual([
      "a.secret value: marked sensitive",
      `b.c ${attribute}: ${COPY}`,
    ]);
  });

  test.each(["supersecret", "my-secret-value-1", "top.secret"])("of %s is found, under any name", async (name) => {
    const findings = await found(
      resource("a.b", { name }, { marked: ["name"] }),
      resource("b.c", { text: `x${name}` }),
    );
    expect(findings).toContain("b.c text: a copy of a.b.name");
  });

  test("of a random password is found, although it looks like a word", async () => {
    const password = resource("random_password.a", { result: "qzhvkwpxmt" }, { marked: ["result"] });
    expect(await found(password, resource("b.c", { text: "login qzhvkwpxmt" }))).toContain(
      "b.c text: a copy of random_password.a.result",
    );
  });

  test("of the ordinary values in a sensitive object is no finding", async () => {
    const login = { username: "app_user1", engine: "postgres", where: "eu-west-1", at: "db.example.com", port: 5432 };
    expect(await found(marked(login), resource("b.c", login))).toEqual(["a.secret value: marked sensitive"]);
  });

  test("is found exactly where a plain search finds one", () => {
    const text = (minLength) =>
      fc.string({ unit: fc.constantFrom("a", "b", "é"), minLength, maxLength: minLength + 4 });
    fc.assert(
      fc.property(fc.array(text(8), { maxLength: 400, size: "max" }), text(16), (needles, haystack) => {
        expect(new Needles(needles).find(haystack) !== undefined).toBe(
          needles.some((needle) => haystack.includes(needle)),
        );
      }),
    );
  });
});

test("a JWE is no finding if it is of our kind, and any other may be a bearer token", async () => {
  const ours = await encryptAsJwe(parsePublicKey(recipient().pem), new Secret(secret));
  expect(await found(marked(ours))).toEqual([]);
  const header = Buffer.from('{"cty":"JWT","enc":"A256GCM","alg":"RSA-OAEP"}').toString("base64url");
  expect(await found(marked(ours.replace(/^[^.]+/, header)))).toEqual(["a.secret value: marked sensitive"]);
});

test("a secret that a move has not delivered is one finding, and its copies are found", async () => {
  const undelivered = { id: "none", result: secret, keepers: { name: "billing-app-1" } };
  const moved = resource(
    "sealed_resource.a",
    { type: "random_password", undelivered: JSON.stringify(undelivered) },
    { marked: ["undelivered"] },
  );
  expect(await found(moved, resource("b.c", { copy: secret, name: "billing-app-1" }))).toEqual([
    "b.c copy: a copy of sealed_resource.a.undelivered",
    "sealed_resource.a undelivered: moved, but not yet delivered",
  ]);
});

test("the configuration in a plan gives its literals, and nothing for a reference", async () => {
  const source = `
    locals {
      greeting = "\${join("}", [for name in var.names : "{\${name}"])}"
      empty    = <<EOT
EOT
      script   = <<-EOT
        } # "
      EOT
      login = { user = "ann", "password" : "${plant()}" }
    }
    /* token = "${plant()}" */
    provider "a" {
      password = var.password
      token    = var.new ? "first" : "second"
      secret   = lookup(var.all, "name")
      auth { client_secret = "${plant()}" }
    }
    resource "aws_ssm_parameter" "plain" { value = "\${var.root}/tokens" }
    resource "aws_ssm_parameter" "literal" { value_wo = "${plant()}" }
    variable "keys" {
      sensitive = true // Why not.
      default   = ["${plant()}"]
    }`;
  expect(await findingsIn(readSource("tfconfig/m-a.b/main.tf", source.replaceAll("\n", "\r\n")))).toEqual([
    "module.a.module.b.aws_ssm_parameter.literal value_wo: named like a secret",
    "module.a.module.b.locals login.password: named like a secret",
    "module.a.module.b.provider.a auth.client_secret: named like a secret",
    "module.a.module.b.var.keys default: marked sensitive",
    "tfconfig/m-a.b/main.tf (comment): holds a field that is named like a secret",
  ]);
});
