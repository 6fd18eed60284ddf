import { cpSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { CLIS, Home, hcl, requireVendors } from "../support/home.ts";
import { recipient } from "../support/keys.ts";
import { startMoto } from "../support/moto.ts";
import { mustRun, ROOT, unique } from "../support/process.ts";
import { plant, scan, shownIn } from "../support/scan.ts";
import { startVault } from "../support/vault.ts";

const ALL_CLIS = [...CLIS, "terraform-1.5"];

let vault;
let moto;
beforeAll(async () => {
  [vault, moto] = await Promise.all([startVault(), startMoto()]);
});
afterAll(() => Promise.all([vault.stop(), moto.stop()]));

describe.each(ALL_CLIS)("what %s writes", (cli) => {
  const planted = { given: plant(), next: plant(), preset: plant(), odd: `${plant()}<&>"\\é` };
  const inState = [
    "data.vault_kv_secret_v2.read data",
    "data.vault_kv_secret_v2.read data_json",
    'module.app["eu"].random_bytes.key base64',
    'module.app["eu"].random_bytes.key hex',
    "output.bare value",
    "output.marked value",
    "random_password.db bcrypt_hash",
    "random_password.db result",
    "terraform_data.given input.list[1]",
    "terraform_data.given output.list[1]",
    ...["base64", "escaped", "gzip", "json", "longer", "url"].flatMap((form) =>
      ["input", "output"].map((side) => `terraform_data.copies ${side}.${form}`),
    ),
    "terraform_data.keyed[(hidden)] (instance key)",
    "tls_private_key.ssh private_key_openssh",
    "tls_private_key.ssh private_key_pem",
    "tls_private_key.ssh private_key_pem_pkcs8",
    "vault_approle_auth_backend_role_secret_id.ci secret_id",
    "vault_kv_secret_v2.app data_json",
    "vault_token.ci client_token",
  ].sort();
  const onlyInPlans = ["provider.vault token", "var.given value", "var.odd value", "var.preset default"];
  let home;
  let module;
  let secrets;

  beforeAll(async () => {
    home = await new Home(vault.env).withVendors("random", "tls", "vault");
    const [mount, approle] = await Promise.all([vault.mount(), vault.approle({})]);
    await vault.write(mount, "read", { anything: plant() });
    module = await home.module(cli, "", { trace: false });
    module.write("app/main.tf", 'resource "random_bytes" "key" { length = 16 }');
    module.set(`
      variable "given" { sensitive = true }
      variable "odd" {
        description = "A } in a string, and { in a comment" # {
        sensitive   = true
      }
      variable "preset" {
        default   = "${planted.preset}"
        sensitive = true
      }
      variable "region" {}
      provider "vault" {
        token            = "${vault.token}"
        skip_child_token = true
      }
      module "app" {
        source   = "./app"
        for_each = toset(["eu"])
      }
      resource "random_password" "db" { length = 24 }
      resource "tls_private_key" "ssh" { algorithm = "ED25519" }
      resource "vault_token" "ci" { policies = ["default"] }
      resource "vault_approle_auth_backend_role_secret_id" "ci" {
        backend   = "${approle.mount}"
        role_name = "ci"
      }
      resource "vault_kv_secret_v2" "app" {
        mount        = "${mount}"
        name         = "app"
        data_json    = jsonencode({ login = random_password.db.result })
        disable_read = true
      }
      data "vault_kv_secret_v2" "read" {
        mount = "${mount}"
        name  = "read"
      }
      resource "terraform_data" "given" { input = { list = [var.region, var.given] } }
      resource "terraform_data" "copies" {
        input = {
          longer  = "before\${nonsensitive(random_password.db.result)}after"
          base64  = "x\${base64encode("ab\${nonsensitive(random_password.db.result)}")}"
          gzip    = base64gzip("#!/bin/sh\\nlogin \${nonsensitive(random_password.db.result)}\\n")
          json    = base64encode(jsonencode({ a = [nonsensitive(var.odd)] }))
          escaped = "echo \${jsonencode(nonsensitive(var.odd))}"
          url     = "https://example.com/?q=\${urlencode(nonsensitive(var.odd))}"
        }
      }
      resource "terraform_data" "keyed" { for_each = toset(["for-\${nonsensitive(var.odd)}"]) }
      output "marked" {
        value     = { odd = var.odd }
        sensitive = true
      }
      output "bare" { value = nonsensitive(random_password.db.result) }
      output "public" { value = tls_private_key.ssh.public_key_openssh }`);
    await module.must("init");
    const variables = (given) => [`-var=given=${given}`, `-var=odd=${planted.odd}`, "-var=region=eu-west-1"];
    await module.apply(...variables(planted.given));
    await module.must("plan", "-out=anything", ...variables(planted.next));
    secrets = [
      ...Object.values(planted),
      vault.token,
      module.attributes("random_password").result,
      module.attributes("vault_token").client_token,
    ];
  });

  async function scanned(args, options) {
    const result = await scan(home, args, { cwd: module.path, ...options });
    expect(result.unread, "unread").toEqual([]);
    expect(result.status, "status").toBe(2);
    expect(shownIn(result.text, secrets), "secrets in the report").toEqual([]);
    return result;
  }

  test("state, from `state pull`", async () => {
    const { places } = await scanned(["-"], { input: (await module.must("state", "pull")).stdout });
    expect(places.sort()).toEqual(inState);
  });

  test("`show -json` of state", async () => {
    const { places } = await scanned(["-"], { input: (await module.must("show", "-json")).stdout });
    expect(places.sort()).toEqual(inState);
  });

  test("a saved plan", async () => {
    const { places } = await scanned(["anything"]);
    expect(places.sort()).toEqual([...inState, ...onlyInPlans].sort());
  });

  test("`show -json` of a plan", async () => {
    const { places } = await scanned(["-"], { input: (await module.must("show", "-json", "anything")).stdout });
    expect(places.sort()).toEqual([...inState, ...onlyInPlans, "var.preset value"].sort());
  });

  test("the folder, in which a plan is known by its content", async () => {
    const { findings } = await scanned([]);
    const files = new Set(findings.map(({ file }) => file));
    files.delete("terraform.tfstate.backup");
    expect([...files]).toEqual(["anything", "terraform.tfstate"]);
    const { stdout } = await home.helper(["scan"], { cwd: module.path });
    expect(shownIn(stdout, secrets), "secrets in the report for people").toEqual([]);
    expect(stdout.includes("Scan `terraform show -json` too"), "the note on old state").toBe(cli === "terraform-1.5");
  });
});

describe.each(CLIS)("with %s", (cli) => {
  test("the first plan holds a secret that no state has yet, in a JSON configuration too", async () => {
    const home = new Home();
    const module = await home.module(cli, 'resource "terraform_data" "a" { input = var.key }', { trace: false });
    module.write("key.tf.json", JSON.stringify({ variable: { key: { sensitive: true } } }));
    await module.must("plan", "-out=first", `-var=key=${plant()}`);
    const { places } = await scan(home, [module.path]);
    expect(places).toEqual(["terraform_data.a input", "var.key value"]);
  });

  test("a deposed object is found, and so is the backup that outlives it", async () => {
    const home = await new Home().withVendors("random");
    const text = (length, command) => `
      resource "random_password" "a" {
        length = ${length}
        lifecycle { create_before_destroy = true }
        provisioner "local-exec" { command = "${command}" }
      }`;
    const module = await home.module(cli, text(20, "true"), { trace: false });
    await module.apply();
    await module.set(text(21, "false")).run("apply", "-auto-approve");
    const deposed = module.instances("random_password").find((instance) => instance.deposed).deposed;
    expect((await scan(home, [join(module.path, "terraform.tfstate")])).places).toContain(
      `random_password.a (deposed ${deposed}) result`,
    );

    await module.destroy();
    const { findings } = await scan(home, [], { cwd: module.path });
    expect(new Set(findings.map(({ file }) => file))).toEqual(new Set(["terraform.tfstate.backup"]));
    expect(findings[0].cure).toContain("Delete this old copy");
  });

  test("a backend's password is found under .terraform and in a plan", async () => {
    const password = plant();
    const server = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: () => new Response(null, { status: 404 }) });
    const home = new Home();
    const module = await home.module(cli, "", { trace: false });
    module.set(`terraform {\n backend "http" {\n address = "${server.url}"\n username = "ann"\n}\n}`);
    await module.must("init", `-backend-config=password=${password}`);
    await module.must("plan", "-out=plan");
    await server.stop();

    const { findings, text } = await scan(home, [], { cwd: module.path });
    expect(findings).toMatchObject([
      { file: ".terraform/terraform.tfstate", address: "backend.http", attribute: "password" },
      { file: "plan", address: "backend.http", attribute: "password" },
    ]);
    expect(shownIn(text, [password])).toEqual([]);
    expect((await home.helper(["scan"], { cwd: module.path })).stdout).toContain("The state itself is in a backend");
  });

  test("our ciphertexts and wrapping tokens are no findings, in an output neither", async () => {
    const home = await new Home(vault.env).withProviders().withVendors("tls");
    const { mount } = await vault.approle({});
    const publicKey = hcl(recipient().pem);
    const sealed = (name, sink) => `
      resource "sealed_approle_secret_id" "${name}" {
        mount      = "${mount}"
        role_name  = "ci"
        public_key = ${publicKey}
        ${sink}
      }`;
    const module = await home.module(
      cli,
      `${sealed("wrapped", "vault_wrap = {}")}
      ${sealed("encrypted", `vault_kv = { path = "${await vault.mount()}/ci", field = "password" }`)}
      resource "sealed_resource" "key" {
        type       = "tls_private_key"
        arguments  = { algorithm = "ED25519" }
        fields     = { PRIVATE_KEY = "private_key_pem" }
        public_key = ${publicKey}
      }
      output "private_key" { value = sealed_resource.key.encrypted_token }
      output "token" {
        value     = sealed_approle_secret_id.wrapped.wrapping_token
        sensitive = true
      }
      output "both" {
        value = jsonencode({
          token    = sealed_approle_secret_id.wrapped.wrapping_token
          password = sealed_approle_secret_id.encrypted.encrypted_token
        })
        sensitive = true
      }`,
      { trace: false, files: { "vendors_override.tf": requireVendors("tls") } },
    );
    await module.apply();
    await module.must("plan", "-out=plan");
    module.write("plan.json", (await module.must("show", "-json", "plan")).stdout);
    expect(module.output("token")).toMatch(/^hvs\./);
    const { stdout, status } = await home.helper(["scan", module.path]);
    expect(stdout).toMatch(/^No findings in [34] files\.\n$/);
    expect(status).toBe(0);
  });
});

test("OpenTofu's encrypted state and plan are named, and are no findings", async () => {
  const home = new Home();
  const module = await home.module(
    "tofu",
    `terraform {
      encryption {
        key_provider "pbkdf2" "a" { passphrase = "${plant()}" }
        method "aes_gcm" "a" { keys = key_provider.pbkdf2.a }
        state { method = method.aes_gcm.a }
        plan { method = method.aes_gcm.a }
      }
    }
    resource "terraform_data" "a" { input = sensitive("${plant()}") }`,
    { trace: false },
  );
  await module.must("plan", "-out=saved");
  await module.must("apply", "saved");
  const { status, stdout } = await scan(home, [], { cwd: module.path });
  expect(JSON.parse(stdout)).toEqual({ findings: [], unread: [], encrypted: ["saved", "terraform.tfstate"] });
  expect(status).toBe(0);
  expect((await home.helper(["scan"], { cwd: module.path })).stdout).toContain("terraform.tfstate is encrypted.");
});

test("what 0.1.0's providers stored is clean", async () => {
  const { stdout } = await new Home().helper(["scan", join(ROOT, "test/stored/v1")]);
  expect(stdout).toBe("No findings in 7 files.\n");
});

describe("with the AWS provider", () => {
  const provider = () => `
    provider "aws" {
      ${Object.entries(moto.settings)
        .map(([name, value]) => `${name} = ${hcl(value)}`)
        .join("\n")}
    }`;

  test.each(ALL_CLIS)("%s's state gives every planted secret", async (cli) => {
    const home = await new Home(moto.env).withVendors("aws");
    const name = unique("scan");
    const secrets = [plant(), plant(), plant()];
    const module = await home.module(
      cli,
      `${provider()}
      resource "aws_iam_user" "a" { name = "${name}" }
      resource "aws_iam_access_key" "a" { user = aws_iam_user.a.name }
      resource "aws_iam_user_login_profile" "a" { user = aws_iam_user.a.name }
      resource "aws_api_gateway_api_key" "a" { name = "${name}" }
      resource "aws_ssm_parameter" "a" {
        name  = "/${name}"
        type  = "SecureString"
        value = "${secrets[0]}"
      }
      resource "aws_secretsmanager_secret" "a" { name = "${name}" }
      resource "aws_secretsmanager_secret_version" "a" {
        secret_id     = aws_secretsmanager_secret.a.id
        secret_string = jsonencode({ username = aws_iam_user.a.name, password = "${secrets[1]}" })
      }
      resource "aws_ecs_task_definition" "a" {
        family                = "${name}"
        container_definitions = jsonencode([{
          name = "a", image = "a", memory = 64, environment = [{ name = "DB_PASSWORD", value = "${secrets[2]}" }]
        }])
      }`,
      { trace: false },
    );
    await module.apply();
    const { places, text } = await scan(home, [join(module.path, "terraform.tfstate")]);
    expect(places).toEqual([
      "aws_api_gateway_api_key.a value",
      "aws_ecs_task_definition.a container_definitions",
      "aws_iam_access_key.a secret",
      "aws_iam_access_key.a ses_smtp_password_v4",
      "aws_iam_user_login_profile.a password",
      "aws_secretsmanager_secret_version.a secret_string",
      "aws_ssm_parameter.a value",
    ]);
    expect(shownIn(text, [...secrets, module.attributes("aws_iam_access_key").secret])).toEqual([]);
  });

  test("a large configuration without secrets gives no finding, in state or in a plan", async () => {
    const home = await new Home({ ...moto.env, ...vault.env }).withVendors("aws", "random", "tls", "vault");
    const module = await home.module("tofu", "", { trace: false });
    cpSync(join(import.meta.dirname, "scan-clean.tf"), join(module.path, "clean.tf"));
    const subject = ["-subj", "/CN=a", "-keyout", home.file("key.pem"), "-out", join(module.path, "cert.pem")];
    await mustRun(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", ...subject]);
    await module.set(provider()).must("init");
    await module.must("plan", "-out=plan");
    await module.must("apply", "plan");
    expect(module.state().resources.flatMap(({ instances }) => instances).length).toBeGreaterThan(300);
    const { stdout, status } = await home.helper(["scan", module.path]);
    expect(stdout).toMatch(/^No findings in [23] files\.\n$/);
    expect(status).toBe(0);
  });
});
