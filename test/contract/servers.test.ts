// A token knows the server that made it, and follows its parent through a rename.
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { FAULTS } from "../support/fault-proxy.ts";
import { ISSUERS, issuer } from "../support/issuers.ts";
import { recipient } from "../support/keys.ts";
import { unique } from "../support/process.ts";
import { startVault } from "../support/vault.ts";
import { startRig } from "../support/workspace.ts";

const encrypted = { public_key: recipient().pem };
const rotated = { public_key: recipient().pem };

let vault;
let otherVault;
beforeAll(async () => {
  [vault, otherVault] = await Promise.all([startVault({ tls: false }), startVault({ tls: false })]);
});
afterAll(() => Promise.all([vault.stop(), otherVault.stop()]));

async function setUp(type, options) {
  const rig = await startRig(issuer(type), vault);
  onTestFinished(rig.stop);
  return { rig, service: rig.service, space: await rig.workspace(options) };
}

/** Turns a workspace's state into what version 1 stored. */
function forgetServer({ state }) {
  Object.assign(state, { server: null, server_id: null, parent_id: null, marker: null });
}

describe.each(ISSUERS)("$type", (entry) => {
  let rig;
  let other;
  beforeAll(async () => {
    [rig, other] = await Promise.all([startRig(entry, vault), startRig(entry, otherVault)]);
  });
  afterAll(() => Promise.all([rig.stop(), other.stop()]));

  /** A token, and on the other server the same parent with a hand-made token, of the same id where one can be had. */
  async function withLookalike() {
    const space = await rig.workspace({ createFirst: true });
    await space.apply(encrypted);
    await other.service.plant(space.args, space.state.id);
    return space;
  }

  test("at another server, each command fails, names both, and changes nothing", async () => {
    const space = await withLookalike();
    const [before, planted] = [structuredClone(space.state), await other.service.live(space.args)];
    expect(planted).toHaveLength(1);
    space.env = other.env;
    for (const refresh of [true, false]) {
      const outcomes = {
        apply: await space.apply(encrypted, { refresh }),
        replace: await space.apply(rotated, { refresh }),
        destroy: await space.destroy({ refresh }),
      };
      for (const [command, { error }] of Object.entries(outcomes)) {
        expect(error, `${command}, refresh ${refresh}`).toContain(rig.serviceProxy.url);
        expect(error, `${command}, refresh ${refresh}`).toContain(other.serviceProxy.url);
      }
    }
    expect(space.state).toEqual(before);
    expect(await space.live()).toEqual([before.id]);
    expect(await other.service.live(space.args)).toEqual(planted);
  });

  test("state of version 1 does not revoke another token of the same id", async () => {
    const space = await withLookalike();
    forgetServer(space);
    space.env = other.env;
    await space.destroy({ refresh: false });
    expect(await other.service.live(space.args)).toHaveLength(1);
  });

  test("the same server works under a new address, which is then on record", async () => {
    const space = await rig.workspace({ createFirst: true });
    await space.apply({ vault_kv: space.kv });
    const [{ url }, vaultAlias] = [await rig.serviceProxy.elsewhere(), await rig.vaultProxy.elsewhere()];
    space.env = { ...rig.service.env(url), VAULT_ADDR: vaultAlias.url };
    expect(await space.apply({ vault_kv: space.kv })).toMatchObject({ action: "none", error: "", warning: "" });
    expect(space.state.server).toBe(url);
    expect(await space.apply({ vault_kv: space.kv, ...rotated })).toMatchObject({ error: "", warning: "" });
    space.env = {};
    expect(await space.destroy({ refresh: false })).toMatchObject({ error: "", warning: "" });
    expect(await space.live()).toEqual([]);
  });

  test("state of version 1 gets its record from the first refresh", async () => {
    const space = await rig.workspace();
    await space.apply(encrypted);
    const recorded = structuredClone(space.state);
    forgetServer(space);
    expect(await space.plan(encrypted)).toMatchObject({ action: "none", error: "" });
    expect(space.state).toEqual(recorded);
  });

  test("after its parent was deleted and made again, apply mints anew or names the way out", async () => {
    const space = await rig.workspace({ createFirst: true });
    await space.apply({ vault_kv: space.kv });
    const saved = space.current;
    await rig.service.removeParent(space.args);
    await rig.service.restoreParent(space.args);
    let { error } = await space.apply({ vault_kv: space.kv });
    if (entry.type === "sealed_gitlab_access_token") {
      expect(error).toContain("state rm");
      return;
    }
    expect(error).toBe("");
    expect(await space.works(await space.inKv())).toBe(true);
    space.current = saved;
    ({ error } = await space.destroy({ refresh: false }));
    expect(error).toBe("");
  });
});

describe("a renamed parent", () => {
  async function survives(space, rename, live) {
    await space.apply({ vault_kv: space.kv });
    const { id } = space.state;
    const corrected = await rename();
    expect(await space.plan({ vault_kv: space.kv })).toMatchObject({ action: "none", error: "" });
    expect(await space.apply({ vault_kv: space.kv, ...corrected })).toMatchObject({ action: "replace", error: "" });
    expect(space.state.id).not.toBe(id);
    expect(await live(corrected)).toEqual([space.state.id]);
    expect((await space.destroy()).error).toBe("");
    expect(await live(corrected)).toEqual([]);
  }

  test.each([
    ["project", "projects", false],
    ["project", "projects", true],
    ["group", "groups", false],
  ])("GitLab: a %s in %s (state of version 1: %s)", async (argument, kind, version1) => {
    const { service, space } = await setUp("sealed_gitlab_access_token", { createFirst: true });
    const parent = service.addParent(kind);
    space.args = { ...space.args, project: null, [argument]: parent };
    async function rename() {
      if (version1) forgetServer(space);
      service.renameParent(parent, "moved/here");
      return { [argument]: "moved/here" };
    }
    await survives(space, rename, () => service.server.live(parent));
  });

  test.each([false, true])("Gitea: a user (the old name is taken again: %s)", async (taken) => {
    const { service, space } = await setUp("sealed_gitea_token", { createFirst: true });
    async function rename() {
      const username = unique("renamed");
      await service.api("POST", `admin/users/${space.args.username}/rename`, { new_username: username });
      if (taken) await service.addUser(space.args.username, unique("mail"));
      return { username };
    }
    await survives(space, rename, service.live);
  });

  test("AppRole: a mount that was moved, and then disabled", async () => {
    const { space } = await setUp("sealed_approle_secret_id");
    const [mount, moved] = [await vault.enableAuth("approle"), unique("moved")];
    await vault.api("POST", `auth/${mount}/role/ci`, {});
    space.args = { mount, role_name: "ci" };
    async function rename() {
      await vault.api("POST", "sys/remount", { from: `auth/${mount}`, to: `auth/${moved}` });
      await expect.poll(async () => (await vault.request("GET", `auth/${moved}/role/ci`)).status).toBe(200);
      return { mount: moved };
    }
    const live = async () => (await vault.request("GET", `auth/${moved}/role/ci/secret-id?list=true`)).data?.keys ?? [];
    await survives(space, rename, live);

    await space.apply({ ...encrypted, mount: moved });
    await vault.api("DELETE", `sys/auth/${moved}`);
    expect((await space.destroy({ refresh: false })).error).toContain("state rm");
    await vault.enableAuth("approle", moved);
    expect((await space.refresh()).error).toMatch(/mount auth_approle_\w+.*mount auth_approle_\w+.*state rm/);
  });
});

test("Gitea: a list without times, as Forgejo's, serves refresh and destroy", async () => {
  const { rig, space } = await setUp("sealed_gitea_token");
  await space.apply(encrypted);
  forgetServer(space);
  rig.serviceProxy.failWhen(/^GET .*tokens/, async (call) => {
    const real = await call.forward();
    call.answer(real.status, real.body.replace(/,"(created|last_used)_at":"[^"]*"/g, ""), real.headers);
  });
  expect(await space.plan(encrypted)).toMatchObject({ action: "none", error: "" });
  expect((await space.destroy()).error).toBe("");
  expect(await space.live()).toEqual([]);
});

test("GitLab: an OAuth token works, and so does the default lifetime where it is still yesterday", async () => {
  const { service, space } = await setUp("sealed_gitlab_access_token");
  space.env.GITLAB_TOKEN = service.oauthToken;
  service.zone.hoursFromUtc = -24;
  expect((await space.apply(encrypted)).error).toBe("");
  expect((await space.plan(encrypted)).action).toBe("none");
  expect((await space.apply({ ...encrypted, expires_in_days: 400 })).error).toContain("the instance's limit");
});

test("Auth0: a configured client outranks a token in the environment, and its login is tried again", async () => {
  const { rig, service, space } = await setUp("sealed_auth0_scim_token");
  space.env.AUTH0_API_TOKEN = "left over";
  const client = { client_id: service.clientId, client_secret: service.clientSecret };
  space.settings = { auth0: { ...client, audience: `${service.url}/api/v2/` } };
  rig.serviceProxy.failWhen(/oauth/, (call) => call.answer(502, ""), 1);
  expect((await space.apply(encrypted)).error).toBe("");

  rig.serviceProxy.failWhen(/oauth/, FAULTS[401], 1);
  const engine = space.newEngine();
  const errorsOfRead = async () => (await engine.read(rig.entry.type, space.current)).diagnostics.list.length;
  expect(await errorsOfRead()).toBe(1);
  expect(await errorsOfRead(), "the failure is not kept").toBe(0);
});
