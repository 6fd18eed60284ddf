// A KV path knows its owner, and a token knows which Vault holds it.
import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { FAULTS } from "../support/fault-proxy.ts";
import { Home } from "../support/home.ts";
import { issuer, revokeCommandIn } from "../support/issuers.ts";
import { unique } from "../support/process.ts";
import { startVault } from "../support/vault.ts";
import { useVirtualTime } from "../support/virtual-time.ts";
import { startRig, Workspace } from "../support/workspace.ts";

let vault;
let otherVault;
let rig;
let first;
let second;
let config;
beforeAll(async () => {
  [vault, otherVault] = await Promise.all([startVault({ tls: false }), startVault({ tls: false })]);
  rig = await startRig(issuer("sealed_gitlab_access_token"), vault);
});
afterAll(() => Promise.all([rig.stop(), vault.stop(), otherVault.stop()]));
beforeEach(async () => {
  await rig.reset();
  [first, second] = [await rig.workspace({ createFirst: true }), await rig.workspace({ createFirst: true })];
  config = { vault_kv: first.kv };
});

const owned = (owner, more) => ({ vault_kv: { ...first.kv, owner }, ...more });
const setMetadata = (custom_metadata) => vault.api("POST", `secret/metadata/${first.kvKey}`, { custom_metadata });
const CLEAN = { error: "", warning: "" };

async function helperRefuses() {
  const [folder, host] = first.kvKey.split("/");
  const { stderr } = await new Home(vault.env).helper([`--vault-path=secret/${folder}`, "forget", host]);
  return stderr.includes("a provider manages");
}

test("a second state with another parent is refused before minting, and told the owner", async () => {
  await first.apply(config);
  expect((await second.apply(config)).error).toContain(
    `belongs to sealed_gitlab_access_token of projects/${first.args.project}`,
  );
  await first.apply(owned("billing"));
  expect((await second.apply(owned("search"))).error).toContain('belongs to the owner "billing"');
  expect(rig.minted()).toHaveLength(1);
});

test("a path is free once its token is dead, or its version deleted", async () => {
  await first.apply(config);
  await rig.service.revoke(first.args, first.state.id);
  expect(await second.apply(config)).toMatchObject(CLEAN);
  await vault.api("DELETE", `secret/data/${first.kvKey}`);
  expect((await (await rig.workspace()).apply(config)).error).toBe("");
});

test("a second state of the same owner may write, and each then names the other's token", async () => {
  await first.apply(config);
  const twin = new Workspace(rig, first.args);
  expect(await twin.apply(config)).toMatchObject({ error: "", warning: expect.stringContaining(first.state.id) });
  const warning = expect.stringContaining(`Another token was written to ${first.kv.path}`);
  expect(await first.plan(config)).toMatchObject({ action: "none", error: "", warning });
  await twin.destroy();
  expect((await first.plan(config)).action).toBe("replace");
});

test("under create_before_destroy, a path changes parent once it has a named owner", async () => {
  await first.apply(config);
  const { id, serial } = first.state;
  const refused = await first.apply({ ...config, ...second.args });
  expect(refused.warning).toContain("first apply a change of vault_kv.owner");
  expect(refused.error).toContain("first apply a change of vault_kv.owner");
  expect(await first.apply(owned("ci"))).toMatchObject({ action: "update", ...CLEAN });
  expect(await first.apply(owned("ci\u00a0two 🔑"))).toMatchObject({ action: "update", ...CLEAN });
  expect(first.state).toMatchObject({ id, serial, vault_kv_version: 1 });
  expect(await first.apply(owned("ci\u00a0two 🔑", second.args))).toMatchObject({ action: "replace", ...CLEAN });
  expect(await second.live()).toEqual([first.state.id]);
});

test("a named owner takes over from the unnamed one that it would be", async () => {
  await first.apply(config);
  expect(await first.apply(owned("ci", { name: "other" }))).toMatchObject({ action: "replace", ...CLEAN });
});

test("without create_before_destroy, a path changes parent in one apply", async () => {
  first.createFirst = false;
  await first.apply(config);
  expect((await first.apply({ ...config, ...second.args })).error).toBe("");
  expect(await second.works(await first.inKv())).toBe(true);
});

test("a record of format 1 is no change, and is free to any until its resource next writes", async () => {
  await first.apply(config);
  await setMetadata({ "terraform-provider-versions": "1" });
  expect(await first.plan(config)).toMatchObject({ action: "none", ...CLEAN });
  expect((await second.plan(config)).error).toBe("");
  await first.apply(config, { replace: true });
  expect((await second.plan(config)).error).toContain("belongs to");
});

test("a claim that was wiped is restored by the next apply, and does not hold up a rotation", async () => {
  await first.apply(config);
  await setMetadata({ team: "billing" });
  expect(await first.apply(config)).toMatchObject({ action: "update", error: "" });
  expect(await helperRefuses()).toBe(true);
  await setMetadata({ team: "billing" });
  expect(await first.apply(config, { replace: true })).toMatchObject({ action: "replace", error: "" });
});

test("claims do not pile up, also where Vault keeps one version", async () => {
  await vault.api("POST", `secret/metadata/${first.kvKey}`, { max_versions: 1 });
  for (let n = 0; n < 5; n++) expect(await first.apply(config, { replace: true })).toMatchObject(CLEAN);
  const { custom_metadata } = (await vault.api("GET", `secret/metadata/${first.kvKey}`)).data;
  expect(Object.keys(custom_metadata)).toHaveLength(3);
});

// Each order holds the loser's request back until the winner has sent the request that is named, or has finished.
test.each([
  ["claim", "claim"],
  ["claim", "write"],
  ["claim", "end"],
  ["write", "end"],
])(
  "in a race where the loser's %s waits for the winner's %s, the winner's version ends guarded",
  async (held, until) => {
    useVirtualTime();
    const REQUESTS = { claim: /^POST .*\/metadata\//, write: /^POST .*\/data\// };
    const loserProxy = await rig.vaultProxy.elsewhere();
    second.env.VAULT_ADDR = loserProxy.url;
    let winning;
    async function holdBack(loserCall) {
      const { promise: released, resolve: release } = Promise.withResolvers();
      async function letLoserIn(call) {
        const real = await call.forward();
        release(loserCall.pass());
        await released;
        call.answer(real.status, real.body, real.headers);
      }
      if (until !== "end") rig.vaultProxy.failWhen(REQUESTS[until], letLoserIn, 1);
      winning = first.apply(config);
      if (until === "end") await winning.then(loserCall.pass);
    }
    loserProxy.failWhen(REQUESTS[held], holdBack, 1);
    const outcomes = [await second.apply(config), await winning];
    await loserProxy.heal();

    // Once both claims are in, either write may get there first.
    const winner = first.current ? first : second;
    expect(outcomes.map(({ error }) => error).sort()).toEqual([
      "",
      expect.stringMatching(/at the same moment.*revoked/s),
    ]);
    expect(await helperRefuses()).toBe(true);
    expect((await (await rig.workspace()).apply(config)).error).toContain("will not be overwritten");
    expect((await winner.apply(config)).error).toBe("");
    expect(await winner.plan(config)).toMatchObject({ action: "none", ...CLEAN });
    expect(await winner.works(await first.inKv())).toBe(true);
  },
);

test("with another Vault in the settings, nothing is revoked or written, and destroy still revokes", async () => {
  await first.apply(config);
  const { id } = first.state;
  first.env = otherVault.env;
  const both = new RegExp(`${rig.vaultProxy.url}.*${otherVault.url}`);
  expect(await first.apply(config)).toMatchObject({ action: "none", error: "", warning: expect.stringMatching(both) });
  for (const change of [{ name: "other" }, { vault_kv: { path: `secret/${unique("t")}` } }]) {
    for (const refresh of [true, false]) {
      expect((await first.apply({ ...config, ...change }, { refresh })).error).toMatch(both);
    }
  }
  expect(await first.live()).toEqual([id]);
  expect(await first.destroy()).toMatchObject({ error: "", warning: expect.stringContaining("dead copy stays") });
  expect(await first.live()).toEqual([]);
  expect((await otherVault.request("GET", "secret/metadata?list=true")).status).toBe(404);
});

test("a token that is gone gets no successor at another Vault", async () => {
  await first.apply(config);
  await rig.service.revoke(first.args, first.state.id);
  first.env = otherVault.env;
  expect((await first.apply(config)).error).toContain(otherVault.url);
  expect(await first.live()).toEqual([]);
});

test("a token moves on after its mount was deleted", async () => {
  const mount = await vault.mount();
  await first.apply({ vault_kv: { path: `${mount}/x` } });
  await vault.api("DELETE", `sys/mounts/${mount}`);
  expect(await first.apply(config)).toMatchObject({ action: "replace", error: "" });
});

test("a tainted token gets no successor at another Vault", async () => {
  first.createFirst = false;
  await first.apply(config);
  first.current.tainted = true;
  first.env = otherVault.env;
  expect((await first.apply(config)).error).toContain(otherVault.url);
  expect(await first.live()).toEqual([first.state.id]);
});

test("destroying a deposed token gives no command that revokes its successor", async () => {
  await first.apply(config);
  rig.serviceProxy.failWhen(/^DELETE/, FAULTS[403]);
  await first.apply(config, { replace: true });
  await rig.heal();
  const { error, warning } = await first.apply(config);
  expect(error).toBe("");
  expect(revokeCommandIn(warning, first.state.id)).toBeUndefined();
  expect(await first.live()).toEqual([first.state.id]);
});
