import { readdirSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { tool } from "../../scripts/tools.ts";
import { CLIS, Home } from "../support/home.ts";
import { ISSUERS, issuer } from "../support/issuers.ts";
import { jwtIssuer } from "../support/jwt.ts";
import { recipient } from "../support/keys.ts";
import { startMoto } from "../support/moto.ts";
import { mustRun, ROOT } from "../support/process.ts";
import { startRegistry } from "../support/registry.ts";
import { startVault } from "../support/vault.ts";
import { startRig } from "../support/workspace.ts";

const DAY = 86_400_000;
const key = recipient(3072);
const files = { "scim-token-key.pub.pem": key.pem, "recipient.pub.pem": key.pem };
const DECRYPT = `base64 -d | openssl pkeyutl -decrypt -inkey ${key.keyFile} -pkeyopt rsa_padding_mode:oaep -pkeyopt rsa_oaep_md:sha256 -pkeyopt rsa_mgf1_md:sha256`;

let vault;
beforeAll(async () => {
  vault = await startVault({ tls: false });
});
afterAll(() => vault.stop());

/** The examples' paths are fixed, and would belong to the test before. */
async function emptyKv() {
  await vault.api("DELETE", "sys/mounts/secret");
  await vault.mount({ path: "secret" });
}

async function setUpAws(...otherVendors) {
  await emptyKv();
  const moto = await startMoto();
  onTestFinished(moto.stop);
  const home = await new Home({ ...vault.env, ...moto.env }).withProviders().withVendors("aws", ...otherVendors);
  return { moto, home };
}

/** A home whose providers reach this resource's service, with the service's parent as a variable. */
async function setUp(type) {
  await emptyKv();
  const rig = await startRig(issuer(type), vault);
  onTestFinished(rig.stop);
  const args = await rig.service.newArgs();
  const [[variable, parent]] = Object.entries(args);
  const home = new Home({ ...rig.env, [`TF_VAR_${variable}`]: parent }).withProviders();
  return { rig, service: rig.service, args, home };
}

const shell = async (module, script) =>
  (await mustRun(["sh", "-c", script], { cwd: module.path, env: module.home.env })).stdout;

test("each example is run below, and is formatted", async () => {
  const tests = await Bun.file(import.meta.filename).text();
  const names = readdirSync(join(ROOT, "examples")).filter((name) => !name.endsWith(".md"));
  expect(names.filter((name) => !new RegExp(`example\\(\\S+ ["\`]${name}["/]`).test(tests))).toEqual([]);
  await mustRun([await tool("tofu"), "fmt", "-check", "-recursive", join(ROOT, "examples")], { env: new Home().env });
});

describe.each(CLIS)("with %s", (cli) => {
  test("basic-token: openssl gives a working token that is nowhere else", async () => {
    const { rig, service, home } = await setUp("keenauth_directory_token");
    const module = await home.example(cli, "basic-token", { files });
    await module.must("plan", "-out=create.tfplan");
    expect(service.minted()).toEqual([]);
    await module.must("apply", "create.tfplan");
    const token = await shell(module, `${module.program} output -raw okta_scim_token_encrypted | ${DECRYPT}`);
    const { id } = module.attributes("keenauth_directory");
    const scim = () =>
      fetch(`${service.url}/scim/v2/${id}/Users`, {
        headers: { authorization: `Bearer ${token}` },
      });
    expect((await scim()).status).toBe(200);
    expect((await module.plan("-out=again.tfplan")).status).toBe(0);
    await module.must("show", "-json", "again.tfplan");
    expect(home.leaks(rig.secrets())).toEqual([]);
    await module.destroy();
    expect((await scim()).status).toBe(401);
    expect(service.minted()).toHaveLength(1);
  });

  test("wrapped-token: vault unwrap and openssl give the token, and an opened wrap changes no plan", async () => {
    const { rig, service, home } = await setUp("keenauth_directory_token");
    const module = await home.example(cli, "wrapped-token", { files });
    await module.apply();
    expect(module.attributes("keenauth_directory_token").encrypted_token).toBeNull();
    const unwrap = `VAULT_TOKEN=$(${module.program} output -raw wrapping_token) ${await tool("vault")} unwrap -field=encrypted_token`;
    const ciphertext = await shell(module, unwrap);
    expect(service.works(await shell(module, `echo ${ciphertext} | ${DECRYPT}`))).toBe(true);
    expect((await module.plan()).status).toBe(0);
    expect(home.leaks([...rig.secrets(), ciphertext])).toEqual([]);
  });

  test("rotation: a saved plan replaces the token near its expiry, and the path never lacks a valid one", async () => {
    const { rig, service, home } = await setUp("keenauth_directory_token");
    const module = await home.example(cli, "rotation");
    await module.apply();
    const read = async () => (await vault.read("secret", "scim/acme"))?.token;
    const old = await read();
    service.tokens.get(module.attributes("keenauth_directory_token").id).expiresAt = Date.now() + 29 * DAY;
    const plan = await module.plan("-out=rotate.tfplan");
    expect(plan).toMatchObject({
      status: 2,
      text: expect.stringMatching(/forces replacement.*will be rotated.*rotate_before_days = 30/),
    });
    expect(plan.text).not.toContain("hand the new one over");

    const seen = [];
    for (const proxy of rig.proxies) {
      proxy.failWhen(/./, async (call) => {
        const real = await call.forward();
        seen.push(service.works(await read()));
        call.answer(real.status, real.body, real.headers);
      });
    }
    await module.must("apply", "rotate.tfplan");
    expect(new Set(seen)).toEqual(new Set([true]));
    expect(service.works(old)).toBe(false);
    expect((await module.plan()).status).toBe(0);
    expect(home.leaks(rig.secrets())).toEqual([]);
  });

  test("staggered-rotation: the two tokens rotate in turn", async () => {
    const { service, home } = await setUp("sealed_tfe_team_token");
    const module = await home.example(cli, "staggered-rotation");
    const tokens = () => module.instances("sealed_tfe_team_token").map(({ attributes }) => attributes);
    await module.apply("-var", "first_run=true");
    const [a, b] = tokens();
    expect(a.expires_in_days).toBe(40);
    expect(b.expires_in_days).toBe(70);
    expect((await module.plan()).status).toBe(0);
    expect(module.output("longest_lived_path")).toBe("secret/ci/tfe-b");
    for (const { id } of [a, b]) service.tokens.get(id).expiresAt -= 31 * DAY;
    await module.apply();
    expect(tokens()).toMatchObject([{ id: expect.not.stringMatching(a.id), expires_in_days: 70 }, { id: b.id }]);
    expect(module.output("longest_lived_path")).toBe("secret/ci/tfe-a");
  });

  test("both-halves: init gets the team token from the helper, before and after a rotation", async () => {
    const { rig, service, home } = await setUp("sealed_tfe_team_token");
    const registry = await startRegistry({ accepts: service.works });
    onTestFinished(registry.stop);
    Object.assign(home.env, registry.env, { TF_VAR_hostname: registry.host });
    home.withHelper(["--vault-path=secret/tf/ci"]);
    const consume = () => home.module(cli, `module "greeting" { source = "${registry.source}" }`);
    await expect(consume()).rejects.toThrow(/401/);

    const module = await home.example(cli, "both-halves");
    await module.apply();
    const consumer = await consume();
    expect((await consumer.run("logout", registry.host)).text).toContain("a provider manages");
    service.tokens.get(module.attributes("sealed_tfe_team_token").id).expiresAt = Date.now() + DAY;
    await module.apply();
    await consume();
    expect(service.minted().map(service.works)).toEqual([false, true]);
    expect(home.leaks(rig.secrets())).toEqual([]);
  });

  test("write-only: the token reaches the argument, and no state or plan", async () => {
    const { rig, service, args, home } = await setUp("sealed_approle_secret_id");
    const module = await (await home.withVendors("vault")).example(cli, "write-only", { trace: false });
    const movePath = () =>
      module.write("main.tf", home.read(`${module.name}/main.tf`).replaceAll("minted/", `${cli}/`));
    for (const [edit, ...replace] of [[], [undefined, "-replace=sealed_approle_secret_id.app"], [movePath]]) {
      edit?.();
      await module.must("plan", "-out=saved.tfplan", ...replace);
      await module.must("apply", "saved.tfplan");
      expect(await service.works((await vault.read("secret", "apps/billing")).VAULT_SECRET_ID, args)).toBe(true);
      expect(home.leaks(rig.secrets())).toEqual([]);
    }
  });

  test("write-only-consumer: the token reaches a resource that has no write-only argument", async () => {
    const { rig, service, args, home } = await setUp("sealed_approle_secret_id");
    const module = await (await home.withVendors("vault")).example(cli, "write-only-consumer", { trace: false });
    for (const replace of [[], ["-replace=sealed_approle_secret_id.app"]]) {
      await module.must("plan", "-out=saved.tfplan", ...replace);
      await module.must("apply", "saved.tfplan");
      expect(await service.works((await vault.read("secret", "apps/billing")).VAULT_SECRET_ID, args)).toBe(true);
    }
    expect((await module.plan()).status).toBe(0);
    expect(home.leaks(rig.secrets())).toEqual([]);
  });

  test("moved: the password that was in state is in KV", async () => {
    await emptyKv();
    const home = await new Home(vault.env).withProviders().withVendors("random");
    const module = await home.example(cli, "moved");
    const example = home.read(`${module.name}/main.tf`);
    module.write("main.tf", example.match(/(?<=^# {3}).*/gm).join("\n"));
    await module.apply();
    const { result } = module.attributes("random_password");
    module.write("main.tf", example);
    await module.apply();
    expect(await vault.read("secret", "apps/app")).toEqual({ password: result });
    expect(home.leaks([result])).toEqual([`${module.name}/terraform.tfstate.backup`]);
  });

  test("sealed_resource: an AWS access key is made, rotated and destroyed, and is only ever in KV", async () => {
    const { moto, home } = await setUpAws();
    const module = await home.example(cli, "resources/sealed_resource");
    const secrets = [];
    for (const replace of [[], ["-replace=sealed_resource.ci"]]) {
      await module.must("plan", "-out=saved.tfplan", ...replace);
      await module.must("apply", "saved.tfplan");
      const { AWS_ACCESS_KEY_ID: id, AWS_SECRET_ACCESS_KEY: secret } = await vault.read("secret", "apps/ci");
      expect(await moto.accessKeys("ci")).toEqual([id]);
      expect(secret).toHaveLength(40);
      secrets.push(secret);
    }
    expect(new Set(secrets).size).toBe(2);
    expect(home.leaks(secrets)).toEqual([]);
    await module.destroy();
    expect(await moto.iam("ListUsers")).not.toContain("<UserName>");
    expect(await vault.read("secret", "apps/ci")).toBeUndefined();
    expect(home.leaks(secrets)).toEqual([]);
  });

  test.each(["keenauth", "sealed"])("the %s provider's example is valid", async (name) => {
    const module = await new Home().withProviders().example(cli, `providers/${name}`);
    expect((await module.run("validate")).status).toBe(0);
  });

  test.each([...ISSUERS.map(({ type }) => type), "keenauth_directory"])(
    "the example of %s applies, settles and is destroyed",
    async (type) => {
      const isToken = type !== "keenauth_directory";
      const { rig, service, args, home } = await setUp(isToken ? type : "keenauth_directory_token");
      const module = await home.example(cli, `resources/${type}`, { files });
      await module.apply();
      expect((await module.plan("-out=saved.tfplan")).status).toBe(0);
      expect(home.leaks(rig.secrets())).toEqual([]);
      const working = () => Promise.all(rig.minted().map((token) => service.works(token, args)));
      expect(await working()).toEqual(isToken ? [true] : []);
      await module.destroy();
      expect(await working()).toEqual(isToken ? [false] : []);
      expect(home.leaks(rig.secrets())).toEqual([]);
    },
  );
});

// The AWS provider waits half a minute for any database, so this runs no further than the plan for one.
test("database-password: the password is made, and the database is planned with it", async () => {
  const { home } = await setUpAws("random", "vault");
  const module = await home.example("tofu", "database-password", { trace: false });
  await module.apply("-target=sealed_resource.password");
  const { username, password } = await vault.read("secret", "databases/orders");
  expect(username).toBe("orders");
  const { text } = await module.plan("-out=saved.tfplan");
  expect(text).toContain(`master_password_wo_version = ${module.attributes("sealed_resource").serial}`);
  expect(home.leaks([password])).toEqual([]);
});

test("vault-setup: each person has a folder that no other can read, and CI can only read its own", async () => {
  const github = jwtIssuer();
  const home = await new Home({
    ...vault.env,
    TF_VAR_repository: "acme/infra",
    TF_VAR_jwt_public_keys: JSON.stringify([github.pem]),
  }).withVendors("vault");
  const module = await home.example("tofu", "vault-setup", { trace: false });
  await module.apply();

  expect((await module.plan()).status).toBe(0);

  const [ann, bob] = [await vault.person(["terraform-person"]), await vault.person(["terraform-person"])];
  const as = ({ token }, args, input) =>
    home.helper([module.output("person_flags"), ...args], { env: { VAULT_TOKEN: token }, input });
  expect((await as(ann, ["store", "app.terraform.io"], '{"token":"ann"}')).status).toBe(0);
  expect((await as(ann, ["get", "app.terraform.io"])).stdout).toBe('{"token":"ann"}\n');
  expect((await as(ann, ["list"])).stdout).toContain("app.terraform.io");
  expect((await as(bob, ["get", "app.terraform.io"])).stdout).toBe("{}\n");
  const annsFolder = [`--vault-path=terraform/people/${ann.entity}`, "get", "app.terraform.io"];
  expect((await home.helper(annsFolder, { env: { VAULT_TOKEN: bob.token } })).stderr).toContain("denied");
  expect((await as(ann, ["forget", "app.terraform.io"])).status).toBe(0);

  await vault.write("terraform", "ci/app.terraform.io", { token: "ci" });
  const ci = (repository, verb) => {
    const VAULT_JWT = github.sign({ iss: "https://token.actions.githubusercontent.com", aud: "vault", repository });
    return home.helper([...module.output("ci_flags").split(" "), verb, "app.terraform.io"], { env: { VAULT_JWT } });
  };
  expect((await ci("acme/infra", "get")).stdout).toBe('{"token":"ci"}\n');
  expect((await ci("acme/infra", "forget")).stderr).toContain("denied");
  expect((await ci("other/infra", "get")).stderr).toContain("rejected");
});
