// sealed_resource with the vendors' real providers.
import { X509Certificate } from "node:crypto";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { FAULTS, startProxy } from "../support/fault-proxy.ts";
import { CLIS, CREATE_FIRST, Home, hcl, requireVendors, resourceBlock } from "../support/home.ts";
import { recipient } from "../support/keys.ts";
import { unique } from "../support/process.ts";
import { startGitlab } from "../support/stand-ins/gitlab.ts";
import { startVault } from "../support/vault.ts";

const TYPE = "sealed_resource";
const key = recipient();

let vault;
beforeAll(async () => {
  vault = await startVault({ tls: false });
});
afterAll(() => vault.stop());

async function setUp(...vendors) {
  const home = await new Home(vault.env).withProviders().withVendors(...vendors);
  const name = unique("s");
  return {
    home,
    vault_kv: { path: `secret/${name}`, owner: "test" },
    inKv: () => vault.read("secret", name),
    async open(cli, text, options) {
      const files = { "vendors_override.tf": requireVendors(...vendors) };
      return home.module(cli, text, { ...options, files });
    },
  };
}

const settings = (providers) => `provider "sealed" { providers = ${hcl(providers)} }\n`;
const sealed = (args, extra) => resourceBlock(TYPE, args, extra);
const attributesOf = (module) => module.attributes(TYPE).attributes.value;
const reveal = async (home, input) =>
  JSON.parse((await home.helper(["reveal", "--key", key.keyFile], { input })).stdout);

describe.each(CLIS)("with %s", (cli) => {
  test("random_password: made, rotated and destroyed, with the secret in KV and nowhere else", async () => {
    const { home, open, vault_kv, inKv } = await setUp("random");
    const password = (length) =>
      sealed({ type: "random_password", arguments: { length, special: "false" }, vault_kv }, CREATE_FIRST);
    const module = await open(cli, password(24));
    await module.must("plan", "-out=create.tfplan");
    await module.must("apply", "create.tfplan");
    const first = await inKv();
    expect(first).toEqual({ id: "none", result: expect.stringMatching(/^\w{24}$/), bcrypt_hash: expect.any(String) });
    expect(attributesOf(module)).toMatchObject({ length: 24, special: false });
    expect(attributesOf(module)).not.toHaveProperty("result");
    expect((await module.plan("-out=again.tfplan")).status).toBe(0);

    const { serial } = module.attributes(TYPE);
    const { text } = await module.set(password(30)).apply();
    expect(text).toContain("1 added, 0 changed, 1 destroyed");
    expect(text).not.toContain("Warning");
    const second = await inKv();
    expect(second.result).toHaveLength(30);
    expect(module.attributes(TYPE).serial).not.toBe(serial);

    const reference = `${password(30)}output "x" { value = ${TYPE}.test.attributes.result }`;
    expect((await module.set(reference).plan()).text).toMatch(/does not have an attribute named "result"/);
    await module.set(password(30)).destroy();
    expect(await inKv()).toBeUndefined();
    expect(home.leaks([first.result, second.result, first.bcrypt_hash])).toEqual([]);
  });

  test("tls_private_key: a long secret is a JWE, in state or in a wrap", async () => {
    const { home, open } = await setUp("tls");
    const args = { type: "tls_private_key", arguments: { algorithm: "RSA" }, public_key: key.pem };
    const wrapped = sealed({ ...args, vault_wrap: {}, fields: { key: "private_key_pem" } }).replace(
      '"test"',
      '"wrapped"',
    );
    const module = await open(cli, sealed(args) + wrapped);
    await module.apply();
    const [plain, inWrap] = module.instances(TYPE).map(({ attributes }) => attributes);
    const secrets = await reveal(home, plain.encrypted_token);
    expect(Object.keys(secrets).sort()).toEqual([
      "id",
      "private_key_openssh",
      "private_key_pem",
      "private_key_pem_pkcs8",
    ]);
    expect(plain.attributes.value.public_key_pem).toContain("PUBLIC KEY");
    expect(await reveal(home, inWrap.wrapping_token)).toEqual({ key: expect.stringContaining("PRIVATE KEY") });
    expect((await module.plan()).status).toBe(0);
    expect(home.leaks([secrets.private_key_pem.split("\n")[5]])).toEqual([]);
  });

  test("vault_identity_oidc_client: drift shows, an update keeps the secret, and a deletion is named", async () => {
    const { home, open, vault_kv, inKv } = await setUp("vault");
    const name = unique("client");
    const client = (ttl) =>
      settings({ vault: { address: vault.url, skip_child_token: true } }) +
      sealed({ type: "vault_identity_oidc_client", arguments: { name, id_token_ttl: ttl }, vault_kv });
    const module = await open(cli, client(600));
    await module.apply();
    const real = async () => (await vault.request("GET", `identity/oidc/client/${name}`)).data;
    const { client_secret: secret } = await real();
    expect(await inKv()).toEqual({ id: `identity/oidc/client/${name}`, client_secret: secret });
    const delivered = module.attributes(TYPE);

    await vault.api("POST", `identity/oidc/client/${name}`, { id_token_ttl: 900 });
    expect(await module.plan()).toMatchObject({ status: 2, text: expect.stringMatching(/id_token_ttl += 900 -> 600/) });
    expect((await module.set(client(1200)).apply()).text).toContain("0 added, 1 changed, 0 destroyed");
    expect((await real()).id_token_ttl).toBe(1200);
    expect(module.attributes(TYPE)).toMatchObject({ serial: delivered.serial, vault_kv_version: 1 });
    expect((await module.plan()).status).toBe(0);

    await vault.api("DELETE", `identity/oidc/client/${name}`);
    expect((await module.apply()).text).toContain(`vault_identity_oidc_client identity/oidc/client/${name} is gone`);
    expect((await inKv()).client_secret).toBe((await real()).client_secret);
    await module.destroy();
    expect(await real()).toBeUndefined();
    expect(home.leaks([secret])).toEqual([]);
  });

  test("gitlab_project_access_token: a provider of protocol 6 works", async () => {
    const gitlab = startGitlab({ dropsRevoked: true });
    onTestFinished(gitlab.stop);
    const { home, open, vault_kv, inKv } = await setUp("gitlab");
    home.env.GITLAB_TOKEN = gitlab.credential;
    const project = gitlab.addParent();
    const expires_at = new Date(Date.now() + 30 * 86_400_000).toISOString().slice(0, 10);
    const module = await open(
      cli,
      settings({ gitlab: { base_url: `${gitlab.url}/api/v4/`, early_auth_check: false } }) +
        sealed({
          type: "gitlab_project_access_token",
          arguments: { project, name: "ci", scopes: ["read_api"], expires_at },
          vault_kv,
        }),
    );
    await module.apply();
    const { token } = await inKv();
    expect(gitlab.works(token)).toBe(true);
    expect((await module.plan()).status).toBe(0);
    await module.destroy();
    expect(gitlab.works(token)).toBe(false);
    expect(home.leaks([token])).toEqual([]);
  });

  test("mistakes fail at plan, name the argument, and quote no value", async () => {
    const { open, vault_kv } = await setUp("random", "vault");
    const password = { type: "random_password", arguments: { length: 8 } };
    const cases = [
      [{ ...password, arguments: { lenght: "s3cret" } }, /arguments has no key "lenght".*length/],
      [{ ...password, arguments: { length: "s3cret" } }, /arguments.length must be a number/],
      [{ ...password, arguments: {} }, /arguments.length is required/],
      [{ ...password, arguments: { length: 0 } }, /arguments.length: .*at least 1/],
      [{ ...password, arguments: { length: 8, result: "s3cret" } }, /no key "result"/],
      [{ ...password, type: "random_pasword" }, /has no resource random_pasword/],
      [{ ...password, type: "aws_iam_access_key" }, /no provider "aws".*required_providers/],
      [{ ...password, fields: { a: "reslut" } }, /fields names "reslut"/],
      [{ ...password, fields: { a: "id" } }, /would get no secret.*result/],
      [{ ...password, secrets: ["nothing"] }, /secrets names "nothing"/],
      [{ type: "random_pet" }, /nothing to seal.*in secrets/],
      [
        { type: "vault_generic_secret", arguments: { path: "a", data_json: "s3cret" } },
        /data_json is a secret.*arguments_wo/,
      ],
      [
        {
          type: "vault_generic_secret",
          arguments: { path: "a" },
          arguments_wo: { data_json: "{}" },
          fields: { a: "data_json" },
        },
        /not the vendor's to deliver/,
      ],
      [{ type: "vault_token" }, /no settings for vault.*vault = \{\}/],
    ];
    const blocks = cases.map(([args], n) =>
      sealed({ ...args, vault_kv: { path: `${vault_kv.path}/${n}` } }).replace('"test"', `"t${n}"`),
    );
    const module = await open(cli, blocks.join(""), { trace: false });
    const { stdout } = await module.run("plan", "-json");
    const diagnostics = stdout
      .trim()
      .split("\n")
      .flatMap((line) => JSON.parse(line).diagnostic ?? []);
    for (const [n, [, cause]] of cases.entries()) {
      expect(diagnostics.find(({ address }) => address === `${TYPE}.t${n}`)?.detail).toMatch(cause);
    }
    expect(stdout).not.toContain("s3cret");

    const token = sealed({ type: "vault_token", vault_kv });
    for (const [providers, cause] of [
      [{ vault: { adress: "s3cret" } }, /providers.vault has no key "adress"/],
      [{ vault: {}, valut: {} }, /providers has "valut"/],
      [{ vault: { auth_login: { method: "s3cret" } } }, /providers.vault.auth_login.0.path is required/],
    ]) {
      const { text } = await module.set(settings(providers) + token).plan();
      expect(text).toMatch(cause);
      expect(text).not.toContain("s3cret");
    }
  });

  test("values that are unknown at plan work, in a module under for_each and an alias", async () => {
    const { home, vault_kv } = await setUp("vault");
    const name = unique("client");
    const late = (ttl) => `resource "terraform_data" "late" { input = { address = "${vault.url}", ttl = ${ttl} } }
      provider "sealed" {
        alias     = "late"
        providers = { vault = { address = terraform_data.late.output.address, skip_child_token = true } }
      }
      module "client" {
        for_each  = toset(["a", "b"])
        source    = "./client"
        providers = { sealed = sealed.late }
        name      = each.key
        ttl       = terraform_data.late.output.ttl
      }`;
    const client = `${requireVendors("vault", "sealed")}
      variable "name" {}
      variable "ttl" {}
      resource "${TYPE}" "client" {
        type      = "vault_identity_oidc_client"
        arguments = { name = "${name}-\${var.name}", id_token_ttl = var.ttl }
        vault_kv  = { path = "${vault_kv.path}/\${var.name}" }
      }
      output "client_id" { value = ${TYPE}.client.attributes.client_id }`;
    const module = await home.module(cli, late(600), { files: { "client/main.tf": client } });
    await module.apply();
    expect((await module.set(late(900)).apply()).text).toContain("0 added, 3 changed, 0 destroyed");
    expect((await vault.api("GET", `identity/oidc/client/${name}-b`)).data.id_token_ttl).toBe(900);
    expect((await module.plan()).status).toBe(0);
  });

  test("arguments_wo takes an ephemeral value, needs no sink, and is sent again by its version", async () => {
    const { home, open } = await setUp("vault");
    const name = unique("settings");
    const consumer = (version, more = "") => `${settings({ vault: { skip_child_token: true } })}
      variable "secret" { ephemeral = true }
      resource "${TYPE}" "test" {
        type                 = "vault_generic_endpoint"
        arguments            = { path = "secret/data/${name}", disable_read = true, ${more} }
        arguments_wo         = { data_json = jsonencode({ data = { password = var.secret } }) }
        arguments_wo_version = ${version}
      }`;
    const [first, second] = [unique("first-"), unique("second-")];
    const module = await open(cli, consumer(1));
    home.env.TF_VAR_secret = first;
    await module.must("plan", "-out=saved.tfplan");
    await module.must("apply", "saved.tfplan");
    expect(await vault.read("secret", name)).toEqual({ password: first });

    home.env.TF_VAR_secret = second;
    expect((await module.plan()).status).toBe(0);
    expect((await module.set(consumer(2)).apply()).text).toContain("0 added, 1 changed, 0 destroyed");
    expect(await vault.read("secret", name)).toEqual({ password: second });
    expect((await module.plan()).status).toBe(0);
    await module.destroy();
    expect(await vault.read("secret", name)).toBeUndefined();
    expect(home.leaks([first, second])).toEqual([]);
  });

  test("moved adopts a password: the same value reaches KV and leaves state, and a failed apply loses nothing", async () => {
    const { home, open, vault_kv, inKv } = await setUp("random");
    const module = await open(cli, 'resource "random_password" "db" { length = 20 }');
    await module.apply();
    const { result } = module.attributes("random_password");
    const adopting = (more) =>
      `moved {\nfrom = random_password.db\nto = ${TYPE}.test\n}\n${sealed({ type: "random_password", arguments: { length: 20 }, vault_kv, ...more })}`;
    await module.set(adopting()).must("init");
    expect((await module.set(adopting({ type: "random_id" })).plan()).text).toContain('Set type = "random_password"');

    const plan = await module.set(adopting()).plan();
    expect(plan.text).toMatch(/0 to add, 1 to change, 0 to destroy.*Older copies of state still hold.*-replace/);
    expect((await module.plan(`-replace=${TYPE}.test`)).text).toContain("1 to add, 0 to change, 1 to destroy");
    const readOnly = await vault.tokenFor('path "secret/metadata/*" { capabilities = ["read"] }');
    const failed = await module.start(["apply", "-auto-approve"], { env: { VAULT_TOKEN: readOnly } }).done;
    expect(failed).toMatchObject({ status: 1, text: expect.stringContaining("policy lacks") });

    await module.apply();
    expect((await inKv()).result).toBe(result);
    expect((await module.plan()).status).toBe(0);
    const places = home.leaks([result]).map((name) => name.replace(`${module.name}/`, ""));
    expect(places).toEqual(["terraform.tfstate.backup"]);
  });

  test("a moved resource that is tainted is replaced, and one whose KV write lost its reply is adopted by the next apply", async () => {
    const { home, open, vault_kv, inKv } = await setUp("vault");
    const proxy = await startProxy(vault.url);
    onTestFinished(proxy.stop);
    const names = { tainted: unique("client"), sound: unique("client") };
    const native = `provider "vault" { skip_child_token = true }
      resource "vault_identity_oidc_client" "old" {\nfor_each = ${hcl(names)}\nname = each.value\n}`;
    const module = await open(cli, native);
    await module.apply();
    await module.must("taint", 'vault_identity_oidc_client.old["tainted"]');
    const real = async (name) => (await vault.api("GET", `identity/oidc/client/${name}`)).data.client_secret;
    const before = { tainted: await real(names.tainted), sound: await real(names.sound) };

    module.set(`provider "sealed" {
        providers = { vault = { skip_child_token = true } }
        vault     = { address = "${proxy.url}" }
      }
      moved {\nfrom = vault_identity_oidc_client.old\nto = ${TYPE}.new\n}
      resource "${TYPE}" "new" {
        for_each  = ${hcl(names)}
        type      = "vault_identity_oidc_client"
        arguments = { name = each.value }
        vault_kv  = { path = each.key == "sound" ? "${vault_kv.path}" : "${vault_kv.path}-2" }
      }`);
    await module.must("init");
    proxy.failWhen(new RegExp(`^POST .*/data/${vault_kv.path.split("/")[1]}$`), async (call) => {
      await call.forward();
      proxy.failWhen(new RegExp(`/${vault_kv.path.split("/")[1]}$`), FAULTS[403]);
      call.answer(504, "");
    });
    expect((await module.run("apply", "-auto-approve")).status).toBe(1);
    await proxy.heal();
    await module.apply();
    expect(await real(names.tainted)).not.toBe(before.tainted);
    expect((await inKv()).client_secret).toBe(before.sound);
    expect(await module.plan()).toMatchObject({ status: 0, text: expect.not.stringContaining("Warning") });
    expect(home.leaks(Object.values(before)).filter((name) => !name.endsWith(".backup"))).toEqual([]);
  });

  test("-chdir, TF_DATA_DIR and the plugin cache are followed, and a pruned requirement is named", async () => {
    const { home, vault_kv, inKv } = await setUp("random");
    home.write("cache/.keep", "");
    Object.assign(home.env, { TF_DATA_DIR: home.file("data"), TF_PLUGIN_CACHE_DIR: home.file("cache") });
    const password = sealed({ type: "random_password", arguments: { length: 8 }, vault_kv });
    const module = await home.module(cli, password, { files: { "vendors_override.tf": requireVendors("random") } });
    const fromHome = (...args) => module.start([`-chdir=${module.name}`, ...args], { cwd: home.path }).done;
    expect((await fromHome("apply", "-auto-approve")).status).toBe(0);
    expect((await inKv()).result).toHaveLength(8);

    module.write("vendors_override.tf", "");
    await module.must("init");
    expect((await fromHome("destroy", "-auto-approve")).text).toContain(
      "the requirement must stay until the destroy is done",
    );
  });
});

describe("arguments_wo", () => {
  const vaultSettings = settings({ vault: { skip_child_token: true } });

  test("a new version reaches a vendor that would adopt a value in the place of a null", async () => {
    const { open } = await setUp("tls");
    const args = { validity_period_hours: 1, allowed_uses: ["digital_signature"] };
    const certificate = ({ privatePem }, version) =>
      sealed({
        type: "tls_self_signed_cert",
        arguments: args,
        arguments_wo: { private_key_pem: privatePem },
        arguments_wo_version: version,
      });
    const module = await open("tofu", certificate(key, 1));
    await module.apply();
    const next = recipient();
    await module.set(certificate(next, 2)).apply();
    expect(new X509Certificate(attributesOf(module).cert_pem).checkPrivateKey(next.privateKey)).toBe(true);
  });

  test("an added argument is sent, and a removed one stays out of state", async () => {
    const { home, open } = await setUp("vault");
    const name = unique("entity");
    home.env.TF_VAR_secret = unique("s3cret-");
    const entity = (more) => `${vaultSettings}variable "secret" { ephemeral = true }
      ${sealed({ type: "vault_identity_entity", arguments: { name } }, `arguments_wo = { policies = ["hidden-policy"], ${more} }`)}`;
    const module = await open("tofu", entity(""));
    await module.apply();
    await module.set(entity("metadata = { k = var.secret }")).apply();
    expect((await vault.api("GET", `identity/entity/name/${name}`)).data.metadata).toEqual({
      k: home.env.TF_VAR_secret,
    });
    await module.set(entity("")).apply();
    expect((await module.plan()).status).toBe(0);
    expect(home.leaks([home.env.TF_VAR_secret])).toEqual([]);
  });

  test("a value that is unknown at plan may turn out empty", async () => {
    const { open } = await setUp("vault");
    const late = 'arguments_wo = { policies = ["hidden-policy"], metadata = terraform_data.late.output.none }';
    const entity = sealed({ type: "vault_identity_entity", arguments: { name: unique("entity") } }, late);
    const module = await open(
      "tofu",
      `${vaultSettings}resource "terraform_data" "late" { input = { none = {} } }\n${entity}`,
    );
    await module.apply();
    expect((await module.plan()).status).toBe(0);
  });

  test("a short value is not mistaken in the SDK's private state, and a mere copy needs no sink", async () => {
    const { open, vault_kv, inKv } = await setUp("vault");
    const data = { replicas: "1", password: unique("p") };
    const args = {
      type: "vault_generic_secret",
      arguments: { path: vault_kv.path },
      arguments_wo: { data_json: JSON.stringify(data) },
    };
    const module = await open("tofu", vaultSettings + sealed(args));
    expect((await module.apply()).text).not.toContain("Warning");
    expect(await inKv()).toEqual(data);
  });
});

test.each([
  ["a number", { type: "random_integer", arguments: { min: 100_000, max: 900_000 }, secrets: ["result"] }],
  ["bytes in another encoding", { type: "random_id", arguments: { byte_length: 16 }, secrets: ["hex"] }],
])("a secret that state would repeat as %s is refused", async (_, args) => {
  const { open, vault_kv } = await setUp("random");
  const module = await open("tofu", sealed({ ...args, vault_kv }));
  expect((await module.run("apply", "-auto-approve")).text).toMatch(/a secret in.*so it was revoked/);
});
