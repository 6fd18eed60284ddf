import { generateKeyPairSync } from "node:crypto";
import { inspect } from "node:util";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { explain } from "../../src/core/failure.ts";
import { hclString, parseHcl } from "../../src/core/hcl.ts";
import { standardProxy } from "../../src/core/proxy.ts";
import { encrypt, parsePublicKey } from "../../src/core/rsa.ts";
import { Secret, scrub } from "../../src/core/secret.ts";
import { shellWord } from "../../src/core/text.ts";
import { parseDuration } from "../../src/core/time.ts";
import { certificateAuthority, recipient, SAVED_FORMS } from "../support/keys.ts";
import { mustRun } from "../support/process.ts";

describe("secrets", () => {
  const secret = new Secret("hvs.CAESIJ-very-secret");

  test("a Secret prints, serialises and inspects as [redacted]", () => {
    expect(`${secret}`).toBe("[redacted]");
    expect(JSON.stringify([secret])).toBe('["[redacted]"]');
    expect(inspect(secret)).toBe("[redacted]");
    expect(Bun.inspect(secret)).toBe("[redacted]");
  });

  test("an echo is scrubbed, also when it is cut or escaped", () => {
    expect(scrub("bad token hvs.CAESIJ-very-secret, (hvs.CAESIJ-v…) hvs\\u002eCAESIJ-very", [secret])).toBe(
      "bad token [redacted], [redacted] [redacted]",
    );
  });

  test("so is whatever else could be a token", () => {
    expect(scrub('role "ci-2" made glpat-4Fq9xT0aZ81kLm {"token":"short"}', [])).toBe('role "ci-2" made [redacted]');
  });

  test("a foreign error gives only its code", () => {
    expect(explain(Object.assign(new Error("token s3cret"), { code: "EIO", token: "s3cret" }))).toMatch(
      /^Unexpected error \(EIO\)(?!.*s3cret)/,
    );
  });
});

describe("RSA", () => {
  test.each([2048, 3072, 4096])("a token of any length that fits a %i-bit key decrypts with openssl", async (bits) => {
    const key = recipient(bits);
    const room = bits / 8 - 66;
    const roundTrip = async (token) => {
      expect(await key.decrypt(encrypt(parsePublicKey(key.pem), new Secret(token)))).toBe(token);
    };
    const tokens = fc.string({ unit: "grapheme", minLength: 1, maxLength: 15 });
    await fc.assert(fc.property(tokens, roundTrip), { numRuns: 10, examples: [["x".repeat(room)]] });
    expect(() => encrypt(parsePublicKey(key.pem), new Secret("x".repeat(room + 1)))).toThrow(`holds ${room}`);
  });

  test("a key is the same however it was saved", () => {
    const { pem, pkcs1 } = recipient();
    const forms = [
      ...Object.values(SAVED_FORMS),
      (text) => text.replaceAll("\n", " "),
      (text) => `Ann's key:\n${text}`,
    ];
    for (const save of forms) {
      for (const text of [pem, pkcs1]) expect(parsePublicKey(save(text)).equals(parsePublicKey(pem))).toBe(true);
    }
  });

  test("what is not a usable key is named, with the command that makes one, and never quoted", async () => {
    const { pem, privatePem } = recipient();
    const spki = (type, options) =>
      generateKeyPairSync(type, options).publicKey.export({ type: "spki", format: "pem" });
    const armour = (label) => `-----BEGIN ${label}-----\nc2VjcmV0c2VjcmV0\n-----END ${label}-----`;
    const cases = [
      [privatePem, /private key.*openssl pkey/],
      [pem + privatePem, /private key/],
      [armour("OPENSSH PRIVATE KEY"), /SSH private key.*ssh-keygen/],
      [(await certificateAuthority()).pem, /certificate.*openssl x509/],
      ["ssh-rsa AAAAB3NzaC1yc2E ann@laptop", /OpenSSH.*ssh-keygen/],
      ["ssh-ed25519 AAAAC3NzaC1lZDI1NTE5 ann", /not an RSA.*openssl genpkey/],
      [armour("PGP PUBLIC KEY BLOCK"), /PGP.*openssl genpkey/],
      [spki("ed25519"), /ed25519.*openssl genpkey/],
      [spki("rsa", { modulusLength: 1920 }), /1920 bits/],
      [armour("PUBLIC KEY"), /damaged/],
      [pem + recipient().pem, /more than one/],
      ["key.pub.pem", /file\("key.pub.pem"\)/],
    ];
    for (const [text, cause] of cases) {
      expect(() => parsePublicKey(text)).toThrow(new RegExp(`^(?!.*\\w{40})(?!.*c2Vj).*${cause.source}`, "s"));
    }
  });
});

test.each([
  ["300", 300],
  ["1h30m", 5400],
  ["1.5h", 5400],
  ["2d", 172_800],
  ["500ms", 0.5],
  ["1d12h"],
  [""],
  ["-5"],
  ["1 h"],
  ["h"],
])("the duration %j is %s seconds", (text, seconds) => {
  expect(parseDuration(text)).toBe(seconds);
});

test.each([
  ["https://vault.corp.test", "", true],
  ["https://vault.corp.test", "*", false],
  ["https://vault.corp.test", "other.test, CORP.test", false],
  ["https://vault.corp.test", ".corp.test", false],
  ["https://corp.test", ".corp.test", true],
  ["https://evilcorp.test", "corp.test", true],
  ["https://vault.corp.test:8200", "vault.corp.test:8200", false],
  ["https://vault.corp.test", "vault.corp.test:8200", true],
  ["https://192.0.2.7", "192.0.2.0/24", false],
  ["https://198.51.100.7", "192.0.2.0/24,junk/99", true],
  ["https://[2001:db8::1]:8200", "2001:db8::/32", false],
  ["https://localhost", "", false],
  ["https://127.0.0.2", "", false],
  ["http://vault.corp.test", "", false],
])("%s with NO_PROXY=%j goes through HTTPS_PROXY: %s", (url, no_proxy, proxied) => {
  expect(standardProxy({ https_proxy: "proxy.test:3128", no_proxy }, new URL(url))?.host).toBe(
    proxied ? "proxy.test:3128" : undefined,
  );
});

describe("users' text stays text", () => {
  test("in HCL", async () => {
    await fc.assert(
      fc.property(fc.string({ unit: fc.constantFrom(...'a"\\${}#/\n\té') }), (text) => {
        expect(parseHcl(`a = ${hclString(text)}`, "file").all("a")).toEqual([text]);
      }),
    );
  });

  test("in a shell command", async () => {
    const words = await fc.sample(fc.string(), { numRuns: 100 });
    const { stdout } = await mustRun(["sh", "-c", `printf '%s\\n' ${words.map(shellWord).join(" ")}`]);
    expect(stdout.split("\n").slice(0, -1)).toEqual(words);
  });
});

test("HCL has comments, labels, heredocs and JSON, and its errors give a line", () => {
  const root = parseHcl(
    '/* a "b" {} */\n# c\nblock "x" { list = ["1", 2,], // d\n text = <<-END\n  } "\n  END\n}\nblock { y = {} }',
    "file",
  );
  expect(root.blocks("block").flatMap(({ entries }) => entries.map(([label]) => label))).toEqual(["x", "y"]);
  expect(root.blocks("block")[0].blocks("x")[0].entries).toEqual([
    ["list", ["1", "2"]],
    ["text", '  } "\n'],
  ]);
  expect(parseHcl('{"a": [{"b": "c"}]}', "file").blocks("a")[0].all("b")).toEqual(["c"]);
  for (const broken of [
    "\na = {",
    "\na",
    '\na = "',
    "\n}",
    `\na = ${"[".repeat(100_000)}`,
    `\n${"a ".repeat(100_000)}`,
  ])
    expect(() => parseHcl(broken, "file")).toThrow("line 2");
});
