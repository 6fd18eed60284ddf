import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { Engine } from "../../src/provider/framework/engine.ts";
import { FAULTS } from "../support/fault-proxy.ts";
import { issuer } from "../support/issuers.ts";
import { certificateAuthority, recipient } from "../support/keys.ts";
import { ROOT } from "../support/process.ts";
import { grants, startVault } from "../support/vault.ts";
import { startRig } from "../support/workspace.ts";

const DAY = 86_400_000;
const key = recipient();
const encrypted = { public_key: key.pem };

let vault;
beforeAll(async () => {
  vault = await startVault({ tls: false });
});
afterAll(() => vault.stop());

async function setUp(type, options) {
  const rig = await startRig(issuer(type), vault);
  onTestFinished(rig.stop);
  return { rig, service: rig.service, space: await rig.workspace(options) };
}

/** An engine that stays open, as during a long command. */
function engineOf(rig, env, settings = {}) {
  const engine = new Engine(rig.entry.provider, { env: { ...rig.env, ...env }, platform: "linux", now: rig.now });
  engine.configure(settings);
  onTestFinished(() => engine.close());
  return engine;
}

test("AppRole: each argument reaches Vault, and its refusals are explained", async () => {
  const { space } = await setUp("sealed_approle_secret_id");
  const role = `auth/approle/role/${space.args.role_name}`;
  await vault.api("POST", role, { secret_id_ttl: "2h", secret_id_num_uses: 5, secret_id_bound_cidrs: ["127.0.0.0/8"] });
  const refused = [
    [{ ttl: "3h" }, "secret_id_ttl"],
    [{ num_uses: 6 }, "secret_id_num_uses"],
    [{ cidr_list: ["192.0.2.0/24"] }, "bound_cidrs"],
    [{ cidr_list: ["nonsense"] }, "not a CIDR"],
    [{ role_name: "absent" }, "does not exist"],
  ];
  for (const [args, cause] of refused) expect((await space.apply({ ...encrypted, ...args })).error).toContain(cause);
  await space.apply({ ...encrypted, ttl: "90m", num_uses: 1, cidr_list: ["127.0.0.1/32"], metadata: { team: 'a"b' } });
  const { data } = await vault.api("POST", `${role}/secret-id-accessor/lookup`, { secret_id_accessor: space.state.id });
  expect(data).toMatchObject({
    secret_id_ttl: 5400,
    secret_id_num_uses: 1,
    cidr_list: ["127.0.0.1/32"],
    metadata: { team: 'a"b' },
  });
  expect(await space.works(await key.decrypt(space.state.encrypted_token))).toBe(true);
  await space.refresh();
  expect(space.current).toBeNull();
});

test("AppRole: the policy in the manual is enough, also after a lost reply", async () => {
  const { rig, space } = await setUp("sealed_approle_secret_id");
  const policy = (await Bun.file(join(ROOT, "docs/vault.md")).text()).match(/^path "auth\/approle.*/gm).join("\n");
  space.env.VAULT_TOKEN = await vault.tokenFor(policy.replaceAll("billing", space.args.role_name));
  rig.serviceProxy.failWhen(/^POST .*secret-id$/, FAULTS["reset after the server acts"], 1);
  expect((await space.apply(encrypted)).error).toContain("has been revoked");
  expect((await space.apply(encrypted)).error).toBe("");
  expect((await space.destroy()).error).toBe("");
  expect(await space.live()).toEqual([]);
});

test("AppRole: a policy may demand wrapped replies", async () => {
  const { space } = await setUp("sealed_approle_secret_id");
  const rule = 'capabilities = ["update", "list"]\nmin_wrapping_ttl = "100s"\nmax_wrapping_ttl = "110s"';
  space.env.VAULT_TOKEN = await vault.tokenFor(
    `path "auth/approle/role/${space.args.role_name}/secret-id*" {\n${rule}\n}`,
  );
  expect((await space.apply(encrypted)).error).toBe("");
  expect(await space.works(await key.decrypt(space.state.encrypted_token))).toBe(true);
  expect((await space.destroy()).error).toBe("");
  expect(await space.live()).toEqual([]);
});

test("AppRole: a lifetime that the role chose rotates no earlier than half-way", async () => {
  const { rig, space } = await setUp("sealed_approle_secret_id");
  const config = { ...encrypted, rotate_before_days: 30 };
  expect((await space.apply(config)).warning).toContain("never expires");
  expect((await space.plan(config)).error).toContain("never expires");
  await space.destroy({ refresh: false });
  await vault.api("POST", `auth/approle/role/${space.args.role_name}`, { secret_id_ttl: "240h" });
  await space.apply(config);
  rig.clock.offset = 4.9 * DAY;
  expect((await space.plan(config)).action).toBe("none");
  rig.clock.offset = 5.1 * DAY;
  expect((await space.plan(config)).action).toBe("replace");
});

test("a provider logs in once, again when its token ends, and never again after a rejection", async () => {
  const { rig, space } = await setUp("sealed_approle_secret_id");
  await space.apply(encrypted);
  const { mount, env } = await vault.approle({
    token_ttl: "1h",
    token_policies: [await vault.policy(grants({ "auth/approle/*": ["update"] }))],
  });
  const settings = { vault: { auth: "approle", auth_mount: mount } };
  const logins = () => rig.vaultProxy.log.filter(({ url }) => url.endsWith("/login"));
  const readMany = async (engine) => {
    const outcomes = await Promise.all(
      Array.from({ length: 10 }, () => engine.read(rig.entry.type, { state: space.state, privateState: {} })),
    );
    return [outcomes.flatMap(({ diagnostics }) => diagnostics.list).length, logins().length];
  };
  const engine = engineOf(rig, env, settings);
  expect(await readMany(engine)).toEqual([0, 1]);
  await vault.api("POST", "auth/token/revoke", { token: JSON.parse(logins()[0].reply).auth.client_token });
  expect(await readMany(engine)).toEqual([0, 2]);
  rig.clock.offset = 3_600_000;
  expect(await readMany(engine)).toEqual([0, 3]);
  const rejected = engineOf(rig, { ...env, VAULT_SECRET_ID: "wrong" }, settings);
  expect(await readMany(rejected)).toEqual([10, 4]);
  expect(await readMany(rejected)).toEqual([10, 4]);
});

test("Gitea: tokens on later pages are kept, with one request a page, and a shifting list drops none", async () => {
  const { rig, service, space } = await setUp("sealed_gitea_token");
  const add = (n) =>
    service.api("POST", `users/${space.args.username}/tokens`, { name: `other-${n}`, scopes: ["read:user"] });
  const states = [];
  for (let n = 0; n < 110; n++) {
    if (n % 50 === 0) {
      space.current = null;
      await space.apply(encrypted);
      states.push(space.state);
    }
    await add(n);
  }
  const readAll = async () => {
    const engine = engineOf(rig);
    return (
      await Promise.all(states.map((state) => engine.read(rig.entry.type, { state: state, privateState: {} })))
    ).map(({ state, diagnostics }) => [state?.id, ...diagnostics.list]);
  };
  await rig.reset();
  expect(await readAll()).toEqual(states.map(({ id }) => [id]));
  expect(rig.serviceProxy.log).toHaveLength(3);

  const stranger = (await service.live(space.args)).find((id) => !states.some((state) => state.id === id));
  const shift = (call) => service.revoke(space.args, stranger).then(call.pass);
  rig.serviceProxy.failWhen(/page=2/, shift, 1);
  expect(await readAll()).toEqual(states.map(({ id }) => [id]));
  expect((await space.apply({ ...encrypted, scopes: ["nonsense"] })).error).toContain("Check scopes");
});

test("Gitea: a user who is out of sight keeps the token in state", async () => {
  const { service, space } = await setUp("sealed_gitea_token");
  await space.apply(encrypted);
  const { username } = space.args;
  await service.api("PATCH", `admin/users/${username}`, { login_name: username, visibility: "private" });
  space.env.GITEA_USERNAME = await service.addUser();
  expect((await space.refresh()).error).toContain("may not manage");
  expect((await space.destroy({ refresh: false })).error).toContain("may not manage");
  expect(await space.live()).toEqual([space.state.id]);
});

test("HCP Terraform: a team that is out of sight keeps its token in state", async () => {
  const { service, space } = await setUp("sealed_tfe_team_token");
  await space.apply({ ...encrypted, description: "CI", expires_in_days: 10 });
  const record = service.tokens.get(space.state.id);
  expect(record.name).toMatch(/^CI-[0-9a-f]{8}$/);
  expect(Math.round((record.expiresAt - Date.now()) / DAY)).toBe(10);
  service.hideParent(space.args.team_id);
  expect((await space.refresh()).error).toContain("may not manage");
  expect((await space.destroy({ refresh: false })).error).toContain("may still be valid");
  expect(space.ids).toEqual([record.id]);
});

test.each(["sealed_tfe_team_token", "sealed_gitlab_access_token"])(
  "%s: a lost token is found on a later page",
  async (type) => {
    const { rig, space } = await setUp(type);
    for (let n = 0; n < 12; n++) {
      await space.apply(encrypted);
      space.current = null;
    }
    rig.serviceProxy.failWhen(/^POST/, FAULTS["500 after the server acts"]);
    expect((await space.apply(encrypted)).error).toContain("has been revoked");
    expect(await space.live()).toHaveLength(12);
  },
);

test("GitLab: a group's token gets its level, and exactly one owner is needed", async () => {
  const { service, space } = await setUp("sealed_gitlab_access_token");
  const group = service.server.addParent("groups");
  for (const owners of [{ group }, { project: null }]) {
    expect((await space.plan({ ...encrypted, ...owners })).error).toContain("either project or group");
  }
  expect(await space.plan({ ...encrypted, access_level: "admin" })).toMatchObject({ attribute: "access_level" });
  await space.apply({ ...encrypted, project: null, group, access_level: "Developer" });
  expect(service.tokens.get(space.state.id)).toMatchObject({
    parent: group,
    name: "ci",
    accessLevel: 30,
    scopes: ["read_api"],
  });
  expect(space.state.expires_at).toMatch(/T00:00:00Z$/);
});

test("Auth0: a client logs in, and without a lifetime the token never expires", async () => {
  const { service, space } = await setUp("sealed_auth0_scim_token");
  space.env = { AUTH0_API_TOKEN: "", AUTH0_CLIENT_ID: service.clientId, AUTH0_CLIENT_SECRET: "wrong" };
  space.settings = { auth0: { audience: `${service.url}/api/v2/` } };
  expect((await space.apply(encrypted)).error).toContain("401 to POST /oauth/token");
  space.settings.auth0.client_secret = service.clientSecret;
  expect((await space.plan({ ...encrypted, rotate_before_days: 5 })).error).toContain("never expires");
  await space.apply(encrypted);
  expect(space.state.expires_at).toBeNull();
  expect((await space.plan(encrypted)).action).toBe("none");
});

test("a service behind a private CA is reached with ca_file", async () => {
  const { service, space } = await setUp("keenauth_directory_token");
  const authority = await certificateAuthority();
  const { cert, key: tlsKey } = await authority.issue();
  const forward = async (request) =>
    fetch(service.url + new URL(request.url).pathname, {
      method: request.method,
      headers: request.headers,
      body: (await request.text()) || undefined,
    });
  const front = Bun.serve({ hostname: "127.0.0.1", port: 0, tls: { cert, key: tlsKey }, fetch: forward });
  onTestFinished(() => front.stop(true));
  space.settings = { base_url: front.url.href };
  expect((await space.apply(encrypted)).error).toMatch(/not trusted.*ca_file[^\n]*$/);
  space.settings.ca_file = tlsKey;
  expect((await space.apply(encrypted)).error).toMatch(/: ca_file takes the path of a file, not PEM text\.[\w ,]+\.$/);
  space.settings.ca_file = authority.file;
  expect((await space.apply(encrypted)).error).toBe("");
});

test("a token too long for the key is revoked", async () => {
  const { rig, space } = await setUp("keenauth_directory_token");
  rig.serviceProxy.failWhen(/^POST/, async (call) => {
    const real = await call.forward();
    call.answer(201, JSON.stringify({ ...JSON.parse(real.body), token: "x".repeat(191) }));
  });
  expect((await space.apply(encrypted)).error).toMatch(/191 bytes.*holds 190.*revoked/s);
  expect(await space.live()).toEqual([]);
});
