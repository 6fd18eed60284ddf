import { generateKeyPairSync } from "node:crypto";
import { mkdirSync, readdirSync } from "node:fs";
import { afterAll, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { FAULTS } from "../support/fault-proxy.ts";
import { CLIS, CREATE_FIRST, Home, hcl, resourceBlock } from "../support/home.ts";
import { issuer, revokeCommandIn, runRevokeCommand } from "../support/issuers.ts";
import { recipient, SAVED_FORMS } from "../support/keys.ts";
import { run, unique, waitFor } from "../support/process.ts";
import { grants, startVault } from "../support/vault.ts";
import { startRig } from "../support/workspace.ts";

const TYPE = "keenauth_directory_token";
const MINT = /^POST \S+tokens$/;
const KV_WRITE = /^POST \/v1\/secret\/data\//;
const key = recipient();

let vault;
let rig;
let keenauth;
let home;
let directory_id;
let vault_kv;
beforeAll(async () => {
  vault = await startVault({ tls: false });
  rig = await startRig(issuer(TYPE), vault);
  keenauth = rig.service.server;
});
afterAll(() => Promise.all([rig.stop(), vault.stop()]));
beforeEach(async () => {
  await rig.reset();
  home = new Home(rig.env).withProviders();
  directory_id = keenauth.addParent();
  vault_kv = { path: `secret/${unique("t")}` };
});

const token = (args = {}, extra = "") => resourceBlock(TYPE, { directory_id, public_key: key.pem, ...args }, extra);
const live = () => keenauth.live(directory_id);
const kvKey = () => vault_kv.path.replace("secret/", "");

describe.each(CLIS)("with %s", (cli) => {
  test("bad arguments are refused at plan, each on its attribute, and a private key is not echoed", async () => {
    const spki = (type, options) =>
      generateKeyPairSync(type, options).publicKey.export({ type: "spki", format: "pem" });
    const cases = [
      ["public_key", spki("rsa", { modulusLength: 1024 }), /1024 bits/],
      ["public_key", spki("ec", { namedCurve: "P-256" }), /type is ec/],
      ["label", "", /1 to 100/],
      ["label", "x".repeat(101), /1 to 100/],
      ["label", " Okta", /white space/],
      ["label", "a\tb", /control character/],
      ["expires_in_days", 29, /30 to 730/],
      ["expires_in_days", 731, /30 to 730/],
      ["expires_in_days", 30.5, /whole number/],
      ["directory_id", "..", /path/],
      ["rotate_before_days", 365, /every apply/],
      ["vault_wrap", { ttl: "1d12h" }, /not a duration/],
      ["vault_kv", { path: "secret/../sys" }, /not a Vault path/],
      ["vault_wrap", { tll: "5m" }, /no key "tll".*ttl/],
      ["vault_kv", { path: "secret/x", feild: "a" }, /no key "feild".*field/],
      ["vault_kv", { field: "a" }, /required/],
      ["vault_kv", "secret/x", /must be an object/],
      ["public_key", null, /nowhere to go/],
    ];
    const module = await home.module(cli, token(), { trace: false });
    module.set(cases.map(([name, value], n) => token({ [name]: value }).replace('"test"', `"t${n}"`)).join(""));
    const { status, stdout } = await module.run("plan", "-json");
    const diagnostics = stdout
      .trim()
      .split("\n")
      .flatMap((line) => JSON.parse(line).diagnostic ?? []);
    for (const [n, [name, , cause]] of cases.entries()) {
      expect(diagnostics.find(({ address }) => address === `${TYPE}.t${n}`)).toMatchObject({
        detail: expect.stringMatching(cause),
        snippet: { code: expect.stringMatching(`^  ${name} = `) },
      });
    }
    expect(status).toBe(1);
    expect(rig.minted()).toEqual([]);

    const { text } = await module.set(token({ public_key: key.privatePem })).plan();
    expect(text).toMatch(/Invalid public_key.*This is a private key/);
    expect(text).not.toContain(key.privatePem.split("\n")[3]);
  });

  test("a misspelt key in a provider's object is refused, and the object's secret is not shown", async () => {
    const settings =
      'provider "sealed" {\n gitlab = { token = "s3cret", baseurl = "x" }\n tfe = { token = "s3cret", timeout = "soon", hostname = null }\n}\n';
    const module = await home.module(
      cli,
      settings + resourceBlock("sealed_approle_secret_id", { role_name: "r", vault_kv }),
    );
    const { status, text } = await module.plan();
    expect(status).toBe(1);
    expect(text).toMatch(/^(?!.*s3cret)(?=.*no key "baseurl".*base_url)(?=.*Invalid tfe.timeout)/);
  });

  test("a provider is reached over TCP where a socket's path would be too long", async () => {
    home.env.TMPDIR = home.file("x".repeat(100));
    mkdirSync(home.env.TMPDIR);
    await (await home.module(cli, token())).apply();
    expect(live()).toHaveLength(1);
  });

  test("defaults show in state, another spelling is no change, and a ttl changes in place", async () => {
    const module = await home.module(
      cli,
      token({ public_key: `\ufeff${key.pkcs1}`, vault_wrap: { ttl: "1s" }, vault_kv }),
    );
    await module.apply();
    expect(module.attributes(TYPE)).toMatchObject({
      label: "Token",
      expires_in_days: 365,
    });
    await waitFor(
      "the wrap's expiry",
      async () =>
        (await vault.request("POST", "sys/wrapping/lookup", { token: module.attributes(TYPE).wrapping_token }))
          .status === 400,
    );
    const respelt = {
      public_key: SAVED_FORMS["CRLF line ends"](key.pem),
      label: "Token",
      vault_wrap: { ttl: 1 },
      vault_kv: { path: `secret/data/${kvKey()}` },
    };
    expect((await module.set(token(respelt)).plan()).status).toBe(0);
    const { text } = await module.set(token({ ...respelt, vault_wrap: {}, rotate_before_days: 30 })).apply();
    expect(text.includes("0 added, 1 changed, 0 destroyed")).toBe(true);
    expect(rig.minted()).toHaveLength(1);
  });

  test("any argument replaces the token, and a revoked or expired one is made again", async () => {
    const module = await home.module(cli, token());
    await module.apply();
    for (const change of [
      { label: "Ünïcode ${x} 🔑" },
      { expires_in_days: 30 },
      { public_key: recipient().pem },
      { directory_id: keenauth.addParent() },
    ]) {
      expect((await module.set(token(change)).plan()).text).toContain("1 to add, 0 to change, 1 to destroy");
    }
    module.set(token());
    for (const end of [keenauth.revoke, keenauth.expire]) {
      end(module.attributes(TYPE).id);
      expect((await module.apply()).text).toContain("1 added, 0 changed, 0 destroyed");
    }
    expect(live()).toEqual([module.attributes(TYPE).id]);
    expect((await module.run("import", "-state=other.tfstate", `${TYPE}.test`, "tok_1")).text).toContain(
      "keenauth directories tokens delete <directory_id> <token_id>",
    );
  });

  test("a moved block from another type gets advice", async () => {
    const module = await home.module(cli, `${token()}resource "keenauth_directory" "d" { name = "d" }`);
    await module.apply();
    const moved = `moved {\nfrom = keenauth_directory.d\nto = ${TYPE}.new\n}`;
    const { text } = await module.set(token().replace('"test"', '"new"') + moved).plan();
    expect(text).toMatch(/Only sealed_resource can.*remove the moved block/);
  });

  test("a directory is imported and renamed, and its deletion drops its token", async () => {
    const text = (name) =>
      `resource "keenauth_directory" "d" { name = "${name}" }\n${token().replace(hcl(directory_id), "keenauth_directory.d.id")}`;
    const module = await home.module(cli, text("Renamed"));
    await module.must("import", "keenauth_directory.d", directory_id);
    expect((await module.apply()).text).toContain("1 added, 1 changed, 0 destroyed");
    expect((await module.plan()).status).toBe(0);
    keenauth.removeParent(directory_id);
    expect((await module.plan()).text).toContain("2 to add, 0 to change, 0 to destroy");
  });

  test("values that are unknown at plan work, in the provider's configuration too", async () => {
    const values = {
      directory_id,
      public_key: key.pem,
      label: "Late",
      expires_in_days: 60,
      rotate_before_days: 5,
      vault_wrap: {},
      vault_kv,
    };
    const late = (
      more,
    ) => `resource "terraform_data" "late" { input = ${hcl({ ...values, url: keenauth.url, vault: vault.url, ...more })} }
      provider "keenauth" {
        base_url = terraform_data.late.output.url
        vault = { address = terraform_data.late.output.vault }
      }
      resource "${TYPE}" "test" {\n${Object.keys(values)
        .map((name) => `${name} = terraform_data.late.output.${name}\n`)
        .join("")}}`;
    const module = await home.module(cli, late());
    await module.apply();
    expect(live()).toHaveLength(1);
    expect((await module.plan()).status).toBe(0);
    await module.set(late({ label: "Later" })).apply();
    expect(live()).toEqual([module.attributes(TYPE).id]);
    // The variables name the proxies, and an unknown setting must not fall back to them.
    expect(rig.proxies.flatMap(({ log }) => log)).toEqual([]);
  });

  test("a directory that a tainted and a deposed token fill is freed by the error's command", async () => {
    const module = await home.module(cli, token({ vault_kv }, CREATE_FIRST));
    await module.apply();
    for (const proxy of rig.proxies) proxy.failWhen(/^DELETE|^POST \/v1\/secret\/data\//, FAULTS[403]);
    const failed = await module.set(token({ vault_kv, label: "New" }, CREATE_FIRST)).run("apply", "-auto-approve");
    const held = module.instances(TYPE);
    expect(held.map(({ status, deposed }) => status ?? (deposed && "deposed")).sort()).toEqual(["deposed", "tainted"]);
    await rig.heal();
    const full = await module.run("apply", "-auto-approve");
    expect(full.text).toMatch(/at most 2 valid tokens.*409/);
    for (const id of live()) expect(revokeCommandIn(full.stderr, id)).toBeDefined();
    await runRevokeCommand(revokeCommandIn(failed.stderr, held.find(({ status }) => status).attributes.id), rig.env);
    await module.apply();
    expect(live()).toEqual([module.attributes(TYPE).id]);
    expect(keenauth.works((await vault.read("secret", kvKey())).token)).toBe(true);
    expect(home.leaks(rig.secrets())).toEqual([]);
  });

  test.each([
    [
      "a foreign write",
      () => vault.write("secret", kvKey(), { password: "theirs" }),
      /other than a provider wrote/,
      { password: "theirs" },
    ],
    [
      "Vault being down",
      () => rig.vaultProxy.failWhen(/./, FAULTS.refusal),
      /Cannot tell/,
      { token: expect.any(String) },
    ],
  ])(
    "%s is a warning, fails a plan that would write there, and does not block destroy",
    async (_, disturb, cause, left) => {
      const module = await home.module(cli, token({ vault_kv }));
      await module.apply();
      await disturb();
      expect(await module.plan()).toMatchObject({ status: 0, text: expect.stringMatching(cause) });
      const replacing = await module.run("apply", "-auto-approve", `-replace=${TYPE}.test`);
      expect(replacing).toMatchObject({ status: 1, text: expect.stringContaining("destroy -refresh=false") });
      expect(live()).toHaveLength(1);
      await module.destroy();
      expect(live()).toEqual([]);
      expect(await vault.read("secret", kvKey())).toEqual(left);
    },
  );

  describe.each([
    ["mint", () => rig.serviceProxy, MINT],
    ["delivery", () => rig.vaultProxy, KV_WRITE],
  ])("during a %s", (step, proxy, request) => {
    /** Holds the request's reply back until `interrupt` is done. */
    async function applyAnd(interrupt) {
      const module = await home.module(cli, token({ vault_kv }));
      const { child, done } = module.start(["apply", "-auto-approve"]);
      proxy().failWhen(request, async (call) => {
        const real = await call.forward();
        await interrupt(child, module);
        call.answer(real.status, real.body, real.headers);
      });
      await done;
      return module;
    }

    test("Ctrl-C leaves the token in state or revoked", async () => {
      const module = await applyAnd(async (child, { name }) => {
        process.kill(-child.pid, "SIGINT");
        await waitFor("the CLI to stop the provider", () =>
          /GRPCProvider.v6: Stop/.test(home.read(`${name}/trace.log`)),
        );
      });
      expect(rig.minted()).toHaveLength(1);
      expect(live()).toEqual(module.instances(TYPE).map(({ attributes }) => attributes.id));
    });

    test("a killed CLI leaves no process or socket, and no token but one that readers have", async () => {
      let provider;
      await applyAnd(async (child) => {
        provider = (await run(["pgrep", "-P", String(child.pid)])).stdout.trim();
        child.kill("SIGKILL");
        await child.exited;
      });
      expect(provider).toMatch(/^\d+$/);
      await waitFor(
        "the provider's end",
        async () => /^(Z.*)?$/.test((await run(["ps", "-o", "stat=", "-p", provider])).stdout.trim()),
        20,
      );
      expect(rig.minted()).toHaveLength(1);
      const inKv = (await vault.read("secret", kvKey()))?.token;
      if (step === "delivery") expect(inKv).toBeDefined();
      expect(live().map((id) => keenauth.tokens.get(id).token)).toEqual(inKv ? [inKv] : []);
      expect(readdirSync(home.file("tmp"))).toEqual([]);
    });
  });
});

test.each(Object.keys(FAULTS))(
  "through the executable, a mint that meets %s leaks and loses nothing",
  async (fault) => {
    const module = await home.module("tofu", `provider "keenauth" { timeout = "2s" }\n${token()}`);
    await rig.serviceProxy.failAt(0, FAULTS[fault]);
    const { status, stderr } = await module.run("apply", "-auto-approve");
    expect(status).toBe(fault === "429" ? 0 : 1);
    await rig.heal();
    if (status !== 0) for (const id of live()) await runRevokeCommand(revokeCommandIn(stderr, id), rig.env);
    await module.apply();
    expect(live()).toEqual([module.attributes(TYPE).id]);
    expect(home.leaks(rig.secrets())).toEqual([]);
    expect((await rig.serviceProxy.elsewhere()).log).toEqual([]);
  },
);

test("the leak search finds a planted leak in each kind of place", async () => {
  const module = await home.module("tofu", token());
  await module.apply();
  const [secret] = rig.minted();
  module.set(`${token()}output "leak" { value = ${hcl(secret)} }`);
  await module.must("plan", "-out=saved.tfplan");
  await module.apply();
  home.write("tmp/encoded", btoa(`{"a":"${secret}"}`));
  const places = home.leaks([secret]).map((name) => name.replace(`${module.name}/`, ""));
  expect(places).toEqual(expect.arrayContaining(["output", "terraform.tfstate", "saved.tfplan", "tmp/encoded"]));
});

test("TF_LOG gets a line for each request", async () => {
  const module = await home.module("tofu", token({ vault_kv }));
  await module.apply();
  const log = home.read(`${module.name}/trace.log`);
  expect(log).toMatch(/Keenauth: POST \S+\/tokens 201 in \d+ ms/);
  expect(log).toMatch(/Vault: POST \S+\/v1\/secret\/data\/\S+ 200 in \d+ ms/);
});

test("the API key goes over plain HTTP only to loopback, and missing settings are named", async () => {
  const module = await home.module("tofu", token());
  const apply = async (env) => (await module.start(["apply", "-auto-approve"], { env }).done).text;
  expect(await apply({ KEENAUTH_BASE_URL: "http://keenauth.test", HTTP_PROXY: rig.serviceProxy.url })).toContain(
    "only on loopback",
  );
  expect(await apply({ KEENAUTH_BASE_URL: "" })).toContain("Set KEENAUTH_BASE_URL");
  expect(await apply({ KEENAUTH_API_KEY: "" })).toContain("Set KEENAUTH_API_KEY");
  expect(rig.serviceProxy.log).toEqual([]);
});

test("200 tokens at -parallelism=50 each reach their own resource, after one login that is revoked at the end", async () => {
  const directories = Array.from({ length: 100 }, () => keenauth.addParent());
  const { mount, env } = await vault.approle({
    token_policies: [await vault.policy(grants({ "secret/*": ["create", "read", "update"] }))],
  });
  Object.assign(home.env, env);
  const module = await home.module(
    "tofu",
    `provider "keenauth" { vault = { auth = "approle", auth_mount = "${mount}" } }
    locals { directories = ${hcl(directories)} }
    resource "${TYPE}" "many" {
      count = 200
      directory_id = local.directories[count.index % 100]
      vault_kv = { path = "${vault_kv.path}/\${count.index}" }
    }`,
    { trace: false },
  );
  await module.must("plan", "-out=saved.tfplan");
  await rig.reset();
  await module.must("apply", "-parallelism=50", "saved.tfplan");
  const instances = module.instances(TYPE);
  expect(instances).toHaveLength(200);
  for (const { index_key: n, attributes } of instances) {
    expect(keenauth.tokens.get(attributes.id)).toMatchObject({
      parent: directories[n % 100],
      token: (await vault.read("secret", `${kvKey()}/${n}`)).token,
    });
  }
  expect(rig.vaultProxy.lines().filter((line) => line.includes("/auth/"))).toEqual([
    `POST /v1/auth/${mount}/login`,
    "POST /v1/auth/token/revoke-self",
  ]);

  await rig.reset();
  const connections = rig.serviceProxy.connections;
  expect((await module.plan()).status).toBe(0);
  expect(rig.serviceProxy.log).toHaveLength(100);
  expect(rig.vaultProxy.lines().filter((line) => line.includes("/mounts/"))).toHaveLength(1);
  expect(rig.serviceProxy.connections - connections).toBeLessThanOrEqual(10);
});
