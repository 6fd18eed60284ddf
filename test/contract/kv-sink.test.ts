import { afterAll, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { FAULTS } from "../support/fault-proxy.ts";
import { Home } from "../support/home.ts";
import { issuer } from "../support/issuers.ts";
import { grants, startVault } from "../support/vault.ts";
import { useVirtualTime } from "../support/virtual-time.ts";
import { startRig } from "../support/workspace.ts";

const KV_WRITE = /^POST \/v1\/secret\/data\//;

let vault;
let rig;
let space;
let config;
beforeAll(async () => {
  vault = await startVault({ tls: false });
  rig = await startRig(issuer("sealed_gitlab_access_token"), vault);
});
afterAll(() => Promise.all([rig.stop(), vault.stop()]));
beforeEach(async () => {
  await rig.reset();
  space = await rig.workspace({ createFirst: true });
  config = { vault_kv: space.kv };
});

const api = (method, kind, body) => vault.api(method, `secret/${kind}/${space.kvKey}`, body);
const foreignWrite = () => vault.write("secret", space.kvKey, { token: "theirs" });

test("field names the one key of the object", async () => {
  await space.apply({ vault_kv: { ...space.kv, field: "password" } });
  expect(await vault.read("secret", space.kvKey)).toEqual({ password: rig.minted()[0] });
  expect(rig.vaultProxy.lines().filter((line) => line.startsWith("GET /v1/secret/data"))).toEqual([]);
});

test("someone else's secret is refused before minting, until it is deleted or destroyed", async () => {
  await foreignWrite();
  expect(await space.apply(config)).toMatchObject({
    error: expect.stringContaining("no provider wrote"),
    attribute: "vault_kv",
  });
  expect(rig.minted()).toEqual([]);
  await api("DELETE", "data");
  await space.apply(config);
  expect(space.state.vault_kv_version).toBe(2);
  await space.destroy();
  await foreignWrite();
  await api("POST", "destroy", { versions: [3] });
  expect((await space.apply(config)).error).toBe("");
});

test("a secret that is due for deletion is still someone else's", async () => {
  await api("POST", "metadata", { delete_version_after: "1h" });
  await foreignWrite();
  expect((await space.apply(config)).error).toContain("no provider wrote");
});

test("other custom metadata and settings are kept, and check-and-set may be required", async () => {
  await api("POST", "metadata", { custom_metadata: { owner: "team" }, cas_required: true, max_versions: 3 });
  await space.apply(config);
  expect((await api("GET", "metadata")).data).toMatchObject({
    custom_metadata: { owner: "team" },
    cas_required: true,
    max_versions: 3,
    current_version: 1,
  });
});

test("a replacement destroys its own version only", async () => {
  await space.apply(config);
  await space.apply({ ...config, name: "other" });
  expect((await api("GET", "metadata")).data.versions).toMatchObject({
    1: { destroyed: true },
    2: { destroyed: false },
  });
  expect(await space.works(await space.inKv())).toBe(true);
});

test.each([
  ["deleted", () => api("DELETE", "data")],
  ["destroyed", () => api("POST", "destroy", { versions: [1] })],
  ["removed with its metadata", () => api("DELETE", "metadata")],
])("a version that was %s outside replaces the token and revokes the old one", async (_, remove) => {
  await space.apply(config);
  await remove();
  expect(await space.apply(config)).toMatchObject({
    action: "replace",
    error: "",
    warning: expect.stringContaining("was deleted"),
  });
  expect(await space.live()).toEqual([space.state.id]);
  expect(await space.works(await space.inKv())).toBe(true);
});

test("a stranger's secret that took the same version number is not destroyed", async () => {
  await space.apply(config);
  await api("DELETE", "metadata");
  await foreignWrite();
  expect((await space.plan(config)).warning).toContain("other than a provider");
  await space.destroy();
  expect(await space.live()).toEqual([]);
  expect(await space.inKv()).toBe("theirs");
});

test("a displaced token can move to another path", async () => {
  await space.apply(config);
  await foreignWrite();
  expect(await space.apply({ vault_kv: { path: `${space.kv.path}-new` } })).toMatchObject({
    action: "replace",
    error: "",
  });
  expect(await space.inKv()).toBe("theirs");
});

test("a stranger who wins the race for the version keeps it", async () => {
  rig.vaultProxy.failWhen(KV_WRITE, async (call) => {
    await foreignWrite();
    await call.pass();
  });
  expect((await space.apply(config)).error).toMatch(/at the same moment.*revoked/s);
  await rig.heal();
  expect((await space.apply(config)).error).toContain("no provider wrote");
  expect(await space.live()).toEqual([]);
  expect(await space.inKv()).toBe("theirs");
});

test("a stranger's write is not taken for ours when our own was lost", async () => {
  rig.vaultProxy.failWhen(KV_WRITE, (call) => foreignWrite().then(() => FAULTS["reset before the server acts"](call)));
  expect((await space.apply(config)).error).toContain("so it was revoked");
  await rig.heal();
  expect((await space.apply(config)).error).toContain("no provider wrote");
  expect(await space.inKv()).toBe("theirs");
});

test("a write that was given up on cannot land late", async () => {
  let late;
  const holdBack = (call) => {
    late = call.forward;
    call.answer(504, "");
  };
  rig.vaultProxy.failWhen(KV_WRITE, holdBack, 1);
  expect((await space.apply(config)).error).toBe("");
  expect((await late()).status).toBe(400);
  expect((await space.plan(config)).action).toBe("none");
});

test("a login steps over a record of format 1 that a provider left half-way", async () => {
  await api("POST", "metadata", { custom_metadata: { "terraform-provider-versions": "1" } });
  const [folder, host] = space.kvKey.split("/");
  await new Home(vault.env).helper([`--vault-path=secret/${folder}`, "store", host], { input: '{"token":"mine"}' });
  expect((await space.apply(config)).error).toContain("no provider wrote");
  expect(await space.inKv()).toBe("mine");
});

test("a policy that cannot write may plan, and costs no token at apply", async () => {
  space.env.VAULT_TOKEN = await vault.tokenFor(grants({ "secret/metadata/*": ["read"] }));
  expect((await space.plan(config)).error).toBe("");
  expect((await space.apply(config)).error).toContain('lacks "update" on secret/data/');
  expect(rig.minted()).toEqual([]);
});

test("a mistyped path does not cost the token that works", async () => {
  space.createFirst = false;
  await space.apply(config);
  expect((await space.apply({ vault_kv: { path: "secert/x" } })).error).toContain("no mount");
  expect(await space.live()).toEqual([space.state.id]);
});

test("a token that ends outside is reported with the path that still holds it", async () => {
  await space.apply(config);
  await rig.service.revoke(space.args, space.state.id);
  expect((await space.destroy()).warning).toContain(space.kv.path);
});

test("a failed write leaves no record that would claim a later login", async () => {
  rig.vaultProxy.failWhen(KV_WRITE, FAULTS["reset before the server acts"]);
  await space.apply(config);
  await foreignWrite();
  await rig.heal();
  expect((await space.apply(config)).error).toContain("no provider wrote");
});

test("the helper serves a provider's token, and will not replace or forget it", async () => {
  await space.apply(config);
  const [folder, host] = space.kvKey.split("/");
  const helper = (verb) =>
    new Home(vault.env).helper([`--vault-path=secret/${folder}`, verb, host], { input: '{"token":"mine"}' });
  for (const verb of ["store", "forget"]) {
    expect(await helper(verb)).toMatchObject({ status: 1, stderr: expect.stringContaining("a provider manages") });
  }
  expect(JSON.parse((await helper("get")).stdout)).toEqual({ token: rig.minted()[0] });
  await space.destroy();
  expect((await helper("store")).status).toBe(0);
  expect((await space.apply(config)).error).toContain("no provider wrote");
});

test("extra values lie beside the token, and may not take its key", async () => {
  await space.apply({ vault_kv: { ...space.kv, field: "secret_id", extra: { role_id: "r", port: 443 } } });
  expect(await vault.read("secret", space.kvKey)).toEqual({ secret_id: rig.minted()[0], role_id: "r", port: "443" });
  expect((await space.plan({ vault_kv: { ...space.kv, extra: { token: "x" } } })).error).toContain("holds the token");
});

test("a field that is patched in is a true warning, and only a plan that would write there fails", async () => {
  await space.apply(config);
  const headers = { "content-type": "application/merge-patch+json" };
  await vault.api("PATCH", `secret/data/${space.kvKey}`, { data: { url: "x" } }, { headers });
  const warning = expect.stringContaining("Readers still get this token if");
  expect(await space.apply(config)).toMatchObject({ action: "none", error: "", warning });
  expect((await space.apply({ ...config, name: "other" })).error).toMatch(/no provider wrote.*destroy -refresh=false/);
  expect(await space.works(await space.inKv())).toBe(true);
  expect((await space.destroy()).error).toBe("");
  expect(await space.live()).toEqual([]);
});

test("when Vault drops just after the write of a rotation, a plain apply heals the path", async () => {
  useVirtualTime();
  await space.apply(config);
  rig.vaultProxy.failWhen(KV_WRITE, async (call) => {
    await rig.vaultProxy.failAt(0, FAULTS["reset before the server acts"], { lasting: true });
    await FAULTS["reset after the server acts"](call);
  });
  expect((await space.apply(config, { replace: true })).error).toContain("so it was revoked");
  expect(await space.works(await space.inKv())).toBe(false);
  await rig.heal();
  expect(await space.apply(config)).toMatchObject({ action: "replace", error: "" });
  expect(await space.works(await space.inKv())).toBe(true);
});

test("when the Vault token expires after the claim, a person's later secret is still refused", async () => {
  space.env.VAULT_TOKEN = await vault.tokenFor(grants({ "secret/*": ["create", "read", "update"] }));
  const expire = (call) => vault.api("POST", "auth/token/revoke", { token: space.env.VAULT_TOKEN }).then(call.pass);
  rig.vaultProxy.failWhen(KV_WRITE, expire);
  expect((await space.apply(config)).error).toMatch(/expired.*so it was revoked/s);
  await foreignWrite();
  await rig.heal();
  space.env = {};
  expect((await space.apply(config)).error).toContain("no provider wrote");
  expect(await space.inKv()).toBe("theirs");
});

test("no token is replaced, and no clean-up skipped, on a stale standby's word", async () => {
  await space.apply(config);
  // A standby forwards a request for a wrapped reply.
  const stale = (call) => (call.headers["x-vault-wrap-ttl"] ? call.pass() : call.answer(404, '{"errors":[]}'));
  rig.vaultProxy.failWhen(/^GET .*metadata/, stale);
  expect(await space.plan(config)).toMatchObject({ action: "none", warning: "" });
  expect((await space.apply(config, { replace: true })).error).toBe("");
  await space.destroy();
  expect(await space.inKv()).toBeUndefined();
});

test("OpenBao's check-and-set for metadata is answered", async () => {
  rig.vaultProxy.failWhen(/\/metadata\/|unwrap/, async (call) => {
    if (call.method === "POST" && call.url.includes("/metadata/") && JSON.parse(call.body).metadata_cas === undefined) {
      return call.answer(400, '{"errors":["metadata check-and-set parameter required for this call"]}');
    }
    const real = await call.forward();
    call.answer(real.status, real.body.replace('"current_version"', '"current_metadata_version":7,$&'), real.headers);
  });
  expect((await space.apply(config)).error).toBe("");
  expect((await space.apply(config, { replace: true })).error).toBe("");
  const writes = rig.vaultProxy.log.filter(({ method, url }) => method === "POST" && url.includes("/metadata/"));
  expect(writes.map(({ body }) => JSON.parse(body).metadata_cas)).toEqual([undefined, 0, 7]);
});

describe("under delete_version_after", () => {
  const VANISHES = /deletes a version.*rotate_after_days/;

  test("a mint is refused where the secret or the mount shows it, unless the token is replaced sooner", async () => {
    await api("POST", "metadata", { delete_version_after: "720h" });
    expect((await space.apply(config)).error).toMatch(VANISHES);
    const mount = await vault.mount({ config: { delete_version_after: "720h" } });
    expect((await space.apply({ vault_kv: { path: `${mount}/x` } })).error).toMatch(VANISHES);
    expect(rig.minted()).toEqual([]);
    for (const sooner of [{ rotate_after_days: 30 }, { expires_in_days: 20 }]) {
      expect(await space.apply({ ...config, ...sooner })).toMatchObject({ error: "", warning: "" });
    }
  });

  test("where only the write shows it, the apply says when readers will lose the token", async () => {
    const mount = await vault.mount({ config: { delete_version_after: "720h" } });
    const policy = await new Home(vault.env).helper(["policy", "--for=sink", `--vault-path=${mount}/data/apps`]);
    space.env.VAULT_TOKEN = await vault.tokenFor(policy.stdout);
    const inMount = { vault_kv: { path: `${mount}/apps/x` } };
    const date = new Date(Date.now() + 720 * 3_600_000).toISOString().slice(0, 7);
    expect(await space.apply(inMount)).toMatchObject({
      error: "",
      warning: expect.stringContaining(`lose this token at ${date}`),
    });
    expect((await space.apply(inMount, { replace: true })).error).toMatch(VANISHES);
  });
});
