import * as fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import { VAULT_OPTIONS } from "../../src/vault/options.ts";
import { Home } from "../support/home.ts";
import { recipient } from "../support/keys.ts";
import { startVault } from "../support/vault.ts";

const FOLDER = "--vault-path=secret/data/tf";
const GET = ["get", "app.terraform.io"];

let vault;
beforeAll(async () => {
  vault = await startVault({ tls: false });
});
afterAll(() => vault.stop());

const { privatePem } = recipient();
const random = fc.noBias(fc.uint8Array({ minLength: 24, maxLength: 60 })).map((bytes) => Buffer.from(bytes));
/** The forms in which people paste secrets. */
const SECRETS = {
  "a PEM key": fc.constant(privatePem),
  "a key in base64": fc.constant(btoa(privatePem)),
  "a token in base64": random.map((bytes) => `${bytes.toString("base64")}=`),
  "a token that starts with a dash": random.map((bytes) => `-${bytes.toString("base64url")}`),
  "a JWT": random.map((bytes) => `eyJhbGciOiJSUzI1NiJ9.${bytes.toString("base64url").repeat(3)}.c2ln`),
};

const FILE_FLAGS = Object.keys(VAULT_OPTIONS).filter((name) => VAULT_OPTIONS[name].valueHint === "FILE");
const FILE_VARIABLES = [
  ...["CACERT", "CAPATH", "CONFIG_PATH"].map((name) => [`VAULT_${name}`]),
  ["VAULT_CLIENT_CERT", "VAULT_CLIENT_KEY"],
  ["BAO_TOKEN_PATH"],
  ["TF_CLI_CONFIG_FILE"],
  ["TF_PLUGIN_CACHE_DIR"],
];

/** Each way to give a secret where it does not belong, as a command line and variables. */
function mistakes(secret) {
  const settings = [
    ...FILE_FLAGS.flatMap((name) =>
      ["approle", "jwt", "token"].map((auth) => ({ flags: [`--auth=${auth}`, `--${name}=${secret}`] })),
    ),
    ...FILE_VARIABLES.map((names) => ({
      env: { VAULT_TOKEN: "", ...Object.fromEntries(names.map((name) => [name, secret])) },
    })),
    { flags: [`--auth=${secret}`] },
    { flags: [`--hosts=${secret}`] },
    { flags: [`--address=${secret}`] },
    { flags: [`--${secret}`] },
  ];
  return [
    ...settings.flatMap(({ flags = [], env }) =>
      [GET, ["doctor"], ["install"]].map((words) => ({ args: [FOLDER, ...flags, ...words], env })),
    ),
    ...[[], ["get"], GET, ["store"], ["forget"], ["exec", "--"], ["list"], ["reveal"], ["reveal", "--key"]].map(
      (words) => ({
        args: [FOLDER, ...words, secret],
      }),
    ),
    { args: ["reveal", `--key=${secret}`] },
    { args: ["scan", "--", secret] },
    { args: ["install", FOLDER, `--link=${secret}`] },
    { args: ["install", FOLDER, "--offline", `--address=${vault.url}`, "--auth=jwt", `--jwt-file=${secret}`] },
    { args: ["policy", FOLDER, `--for=${secret}`] },
  ];
}

test.each(Object.keys(SECRETS))(
  "%s, given in the place of a path or an argument, is never shown or saved",
  async (form) => {
    const neverShown = async (secret) => {
      const home = new Home({ ...vault.env, VAULT_ROLE_ID: "role" });
      for (const { args, env } of mistakes(secret)) {
        const { stdout, stderr } = await home.helper(["--verbose", ...args], { env, input: "A".repeat(344) });
        const saved = home
          .files()
          .filter((name) => !name.includes("/plugins/"))
          .map((name) => home.read(name));
        const everything = [stdout, stderr, ...saved].join().toLowerCase();
        const label = `${args.join(" ")} ${Object.keys(env ?? {})}`.replaceAll(secret, "SECRET");
        const shown = secret.match(/[\w+/]{12}/g).filter((part) => everything.includes(part.toLowerCase()));
        expect(shown, label).toEqual([]);
        expect(everything, label).not.toContain("unexpected error");
      }
    };
    await fc.assert(fc.property(SECRETS[form], neverShown), { numRuns: 1, endOnFailure: true });
  },
);

const BODY = "Zq8LmN3pRt7VwX2yKb5HdF9gJc4TsA6eUo1i";
const TOKENS = {
  Vault: `hvs.${BODY}`,
  OpenBao: `s.${BODY.slice(0, 24)}`,
  "HCP Terraform": `${BODY.slice(-14)}.atlasv1.${BODY}`,
  GitLab: `glpat-${BODY.slice(0, 20)}`,
  GitHub: `ghp_${BODY}`,
  "an identity provider": `eyJhbGciOiJSUzI1NiJ9.eyJ${BODY}.c2ln`,
};

test.each(Object.keys(TOKENS))("a token of %s, given in the place of a name, is refused unseen", async (issuer) => {
  const token = TOKENS[issuer];
  const home = new Home({ ...vault.env, VAULT_JWT: "jwt" });
  const cases = [
    { args: [`--vault-path=${token}`, ...GET] },
    { args: [FOLDER, `--shared-paths=secret/team,${token}`, "list"] },
    ...["namespace", "role", "auth-mount", "hosts"].map((name) => ({
      args: ["doctor", FOLDER, "--auth=jwt", `--${name}=${token}`],
    })),
    { args: [FOLDER, "get", token] },
    { args: ["list"], env: { TF_TOKEN_VAULT_PATH: token } },
    { args: ["doctor", FOLDER], env: { VAULT_NAMESPACE: token } },
  ];
  for (const { args, env } of cases) {
    const { text } = await home.helper(["--verbose", ...args], { env });
    const label = `${args.join(" ")} ${Object.keys(env ?? {})}`;
    expect(text, label).toContain("looks like a token");
    expect(text.toLowerCase(), label).not.toContain(BODY.slice(0, 12).toLowerCase());
  }
});

test("names that merely resemble a token are served", async () => {
  const home = new Home(vault.env);
  for (const host of [
    "hvs.a-long-name-of-a-department.example",
    "S.Example.com",
    "GitLab-production-registry.example",
  ]) {
    const result = await home.helper(["--vault-path=secret/PlatformTeamProduction2027Tokens", "get", host]);
    expect(result, host).toMatchObject({ status: 0, stdout: "{}\n" });
  }
});
