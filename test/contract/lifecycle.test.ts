import { afterAll, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { UNKNOWN } from "../../src/provider/framework/values.ts";
import { FAULTS } from "../support/fault-proxy.ts";
import { ISSUERS, revokeCommandIn } from "../support/issuers.ts";
import { recipient, SAVED_FORMS } from "../support/keys.ts";
import { grants, startVault } from "../support/vault.ts";
import { useVirtualTime } from "../support/virtual-time.ts";
import { startRig } from "../support/workspace.ts";

const DAY = 86_400_000;
const MINT = /^POST \S+(tokens|secret-id)$/;
const REVOKE = /^DELETE |accessor\/destroy/;
const KV_WRITE = /^POST \/v1\/secret\/data\//;
const key = recipient();
const encrypted = { public_key: key.pem };

let vault;
beforeAll(async () => {
  vault = await startVault({ tls: false });
});
afterAll(() => vault.stop());

describe.each(ISSUERS)("$type", (entry) => {
  let rig;
  let space;
  beforeAll(async () => {
    rig = await startRig(entry, vault);
  });
  afterAll(() => rig.stop());
  beforeEach(async () => {
    await rig.reset();
    space = await rig.workspace({ createFirst: true });
  });
  const mints = () => rig.serviceProxy.lines().filter((line) => MINT.test(line)).length;

  test("a plan mints nothing, also with unknown values", async () => {
    const unknown = Object.fromEntries(
      [...Object.keys(space.args), "public_key", "vault_wrap", "vault_kv", "rotate_before_days"].map((name) => [
        name,
        UNKNOWN,
      ]),
    );
    expect(await space.plan(unknown)).toMatchObject({ action: "create", error: "" });
    expect(await space.plan({ ...encrypted, vault_wrap: {}, vault_kv: space.kv })).toMatchObject({
      action: "create",
      error: "",
    });
    expect(mints()).toBe(0);
  });

  test("the ciphertext opens to a token that works until destroy, and Vault is not asked", async () => {
    await space.apply(encrypted);
    const token = await key.decrypt(space.state.encrypted_token);
    expect(await space.works(token)).toBe(true);
    expect(Math.abs(Date.parse(space.state.created_at) - Date.now())).toBeLessThan(DAY);
    expect(await space.apply(encrypted)).toMatchObject({ action: "none", error: "", warning: "" });
    expect(await space.destroy()).toMatchObject({ error: "", warning: "" });
    expect(await space.works(token)).toBe(false);
    expect(space.leaked()).toBe(false);
    expect(rig.vaultProxy.lines().filter((line) => !line.includes("approle"))).toEqual([]);
  });

  test("a wrap and KV get the same token, and state holds no ciphertext", async () => {
    const config = { ...encrypted, vault_wrap: {}, vault_kv: space.kv };
    await space.apply(config);
    expect(space.state).toMatchObject({ encrypted_token: null, vault_kv_version: 1 });
    const { data } = await vault.api("POST", "sys/wrapping/unwrap", undefined, { token: space.state.wrapping_token });
    expect(await key.decrypt(data.encrypted_token)).toBe(await space.inKv());
    expect(await space.works(await space.inKv())).toBe(true);
    expect((await space.plan(config)).action).toBe("none");
    expect(await space.destroy()).toMatchObject({ error: "", warning: "" });
    expect(await space.inKv()).toBeUndefined();
    expect(space.leaked()).toBe(false);
  });

  test("a change replaces the token, and old and new overlap", async () => {
    await space.apply(encrypted);
    const old = space.state.id;
    let atRevoke;
    rig.serviceProxy.failWhen(REVOKE, async (call) => {
      atRevoke = await space.live();
      await call.pass();
    });
    expect(await space.apply({ ...encrypted, ...entry.change })).toMatchObject({ action: "replace", error: "" });
    expect(atRevoke.toSorted()).toEqual([old, space.state.id].sort());
    expect(await space.live()).toEqual([space.state.id]);
    expect((await space.plan({ ...entry.change, public_key: recipient().pem })).action).toBe("replace");
  });

  test("another spelling is no change", async () => {
    const [first, second] = entry.respelt;
    await space.apply({ ...first, ...encrypted, vault_wrap: {}, vault_kv: space.kv });
    for (const pem of [key.pkcs1, ...Object.values(SAVED_FORMS).map((save) => save(key.pem))]) {
      const vault_kv = { path: `/secret/data/${space.kvKey}/`, field: "token" };
      expect(await space.plan({ ...second, public_key: pem, vault_wrap: { ttl: "1d" }, vault_kv })).toMatchObject({
        action: "none",
        error: "",
      });
    }
  });

  test("a token that was revoked outside is dropped, and revoking it again succeeds", async () => {
    await space.apply(encrypted);
    const saved = space.current;
    await rig.service.revoke(space.args, space.state.id);
    expect((await space.plan(encrypted)).action).toBe("create");
    space.current = saved;
    expect((await space.destroy({ refresh: false })).error).toBe("");
  });

  test("a missing parent drops the token only where the service proves that it is gone", async () => {
    await space.apply(encrypted);
    await rig.service.removeParent(space.args);
    const { error } = await space.refresh();
    if (entry.provesParentGone) {
      expect(error).toBe("");
      expect(space.current).toBeNull();
    } else {
      expect(error).toContain("state rm");
      expect(space.current).toEqual(expect.anything());
    }
  });

  test.each(["401", "403", "500 after the server acts", "HTML 404", "HTML 200"])(
    "%s on refresh is an error that keeps the token",
    async (fault) => {
      await space.apply(encrypted);
      const before = space.current;
      rig.serviceProxy.failWhen(/./, FAULTS[fault]);
      expect((await space.refresh()).error).toContain("Cannot refresh");
      expect(space.current).toEqual(before);
    },
  );

  test("a sink that cannot work costs no token", async () => {
    const v1 = await vault.mount({ version: 1 });
    expect((await space.apply({ vault_kv: { path: `${v1}/x` } })).error).toContain("KV v1");
    expect((await space.apply({ vault_kv: { path: "nowhere/x" } })).error).toContain("no mount");
    space.env.VAULT_TOKEN = await vault.tokenFor(
      `${grants({ "auth/approle/*": ["update"] })}\npath "sys/wrapping/wrap" {\ncapabilities = ["update"]\nmax_wrapping_ttl = "1h"\n}`,
    );
    expect((await space.apply({ ...encrypted, vault_wrap: {} })).error).toContain("max_wrapping_ttl");
    expect((await space.apply({ vault_kv: space.kv })).error).toContain("denies");
    expect(mints()).toBe(0);
  });

  test("a mint is not sent again after a lost reply, and only a token that is provably ours is revoked", async () => {
    await space.apply(encrypted);
    const old = space.state.id;
    rig.serviceProxy.failWhen(MINT, FAULTS["reset after the server acts"]);
    const { error } = await space.apply({ public_key: recipient().pem });
    expect(mints()).toBe(2);
    expect(space.state.id).toBe(old);
    const strays = await space.strays();
    expect(strays).toHaveLength(entry.marked ? 0 : 1);
    if (entry.marked) expect(error).toContain("has been revoked");
    else await space.revokeAsTold(error, strays[0]);
    expect(await space.live()).toEqual([old]);
  });

  test("a mint is sent again after a 429", async () => {
    rig.serviceProxy.failWhen(MINT, FAULTS[429], 2);
    expect((await space.apply(encrypted)).error).toBe("");
    expect(await space.live()).toEqual([space.state.id]);
  });

  test("a reply with an id and no token is revoked and never quoted", async () => {
    rig.serviceProxy.failWhen(MINT, async (call) => {
      const real = await call.forward();
      call.answer(real.status, real.body.replace(`"${entry.tokenField}"`, '"renamed"'), real.headers);
    });
    expect((await space.apply(encrypted)).error).toContain("so it was revoked");
    expect(await space.live()).toEqual([]);
    expect(space.current).toBeNull();
    expect(space.leaked()).toBe(false);
  });

  test("a failed delivery revokes the token and withdraws its wrap", async () => {
    useVirtualTime();
    rig.vaultProxy.failWhen(KV_WRITE, FAULTS[403]);
    expect((await space.apply({ ...encrypted, vault_wrap: {}, vault_kv: space.kv })).error).toContain(
      "so it was revoked",
    );
    expect(await space.live()).toEqual([]);
    expect(space.current).toBeNull();
    const { token } = JSON.parse(rig.vaultProxy.log.findLast(({ url }) => url.endsWith("/wrap")).reply).wrap_info;
    expect((await vault.request("POST", "sys/wrapping/lookup", { token })).status).toBe(400);
  });

  test("when the revoke fails too, the token is tainted, and the error's command makes room", async () => {
    useVirtualTime();
    await space.apply({ vault_kv: space.kv });
    const old = await space.inKv();
    const config = { ...entry.change, vault_kv: space.kv };
    for (const proxy of rig.proxies) proxy.failWhen(new RegExp(`${KV_WRITE.source}|${REVOKE.source}`), FAULTS[403]);
    const { error } = await space.apply(config);
    expect(space.current.tainted).toBe(true);
    expect(space.deposed).toHaveLength(1);
    expect(await space.strays()).toEqual([]);
    expect(await space.inKv()).toBe(old);
    expect(await space.works(old)).toBe(true);
    await rig.heal();
    if (entry.places) {
      const full = await space.apply(config);
      expect(full.error).toContain("409");
      for (const id of space.ids) expect(revokeCommandIn(full.error, id)).toBeDefined();
    }
    await space.revokeAsTold(error, space.state.id);
    expect((await space.apply(config)).error).toBe("");
    expect(await space.live()).toEqual([space.state.id]);
    expect(await space.works(await space.inKv())).toBe(true);
  });

  test("a KV write that lands without a reply is a delivery", async () => {
    rig.vaultProxy.failWhen(KV_WRITE, FAULTS["reset after the server acts"]);
    expect((await space.apply({ vault_kv: space.kv })).error).toBe("");
    expect(await space.works(await space.inKv())).toBe(true);
    expect((await space.plan({ vault_kv: space.kv })).action).toBe("none");
  });

  test("destroy revokes while KV is down", async () => {
    await space.apply({ vault_kv: space.kv });
    rig.vaultProxy.failWhen(/secret\//, FAULTS[403]);
    expect((await space.plan({ vault_kv: space.kv })).warning).toContain("Cannot tell");
    expect((await space.apply({ vault_kv: space.kv }, { replace: true })).error).toContain("destroy -refresh=false");
    expect(await space.destroy()).toMatchObject({ error: "", warning: expect.stringContaining("is revoked") });
    expect(await space.live()).toEqual([]);
  });

  test("an interruption during the mint revokes the token", async () => {
    rig.serviceProxy.failWhen(MINT, (call) => {
      space.engine.stop();
      return call.pass();
    });
    expect((await space.apply({ vault_kv: space.kv })).error).toContain("interrupted");
    expect(mints()).toBe(1);
    expect(await space.live()).toEqual([]);
    expect(await space.inKv()).toBeUndefined();
  });

  test("a token that a killed CLI cannot record is revoked", async () => {
    await space.apply(encrypted, { killed: true });
    expect(mints()).toBe(1);
    expect(await space.live()).toEqual([]);
  });

  test("one that has reached KV stays for its readers, and every plan names it until it is revoked", async () => {
    const config = { vault_kv: space.kv };
    await space.apply(config);
    await space.apply(config, { replace: true, killed: true });
    expect(await space.works(await space.inKv())).toBe(true);
    const [stray] = await space.strays();
    expect(revokeCommandIn((await space.plan(config)).warning, stray), "at plan").toBeDefined();
    expect((await space.destroy()).warning, "at destroy").toContain(`another token, ${stray} `);
    const { error, warning } = await space.apply(config);
    expect(error).toBe("");
    expect(revokeCommandIn((await space.plan(config)).warning, stray), "under a newer token").toBeDefined();
    await space.revokeAsTold(warning, stray);
    expect(await space.plan(config)).toMatchObject({ action: "none", warning: "" });
  });

  test("rotate_after_days replaces a token of that age, also one that never expires", async () => {
    await space.apply(encrypted);
    const { serial } = space.state;
    space.clockError = 9.9 * DAY;
    expect((await space.apply({ ...encrypted, rotate_after_days: 10 })).action).toBe("update");
    space.clockError = 10.1 * DAY;
    expect((await space.plan({ ...encrypted, rotate_after_days: 11 })).action).toBe("update");
    const rotated = await space.apply({ ...encrypted, rotate_after_days: 10 });
    expect(rotated).toMatchObject({ action: "replace", warning: expect.stringContaining("10 days old") });
    expect(space.state.serial).not.toBe(serial);
  });

  test("import is refused with the way out", async () => {
    await space.refresh();
    expect((await space.engine.import(entry.type, "id")).diagnostics.list[0].detail).toMatch(
      /cannot be read again.*revoke the old one/s,
    );
  });

  if (!entry.lifetime) {
    test("rotation is refused, since its tokens never expire", async () => {
      expect(await space.plan({ ...encrypted, rotate_before_days: 5 })).toMatchObject({
        error: expect.stringContaining("never expires"),
        attribute: "rotate_before_days",
      });
    });
    return;
  }

  test("a token is dropped once it has expired by its service's clock, however fast this machine's is", async () => {
    const config = { ...encrypted, ...entry.lifetime };
    await space.apply(config);
    space.clockError = 61 * DAY;
    expect((await space.plan(config)).action).toBe("none");
    space.clockError = 0;
    const serviceTime = (days) => async (call) => {
      rig.clock.offset = days * DAY;
      const real = await call.forward();
      call.answer(real.status, real.body, { ...real.headers, date: new Date(rig.now()).toUTCString() });
    };
    rig.serviceProxy.failWhen(/./, serviceTime(58));
    expect((await space.plan(config)).action).toBe("none");
    rig.serviceProxy.failWhen(/./, serviceTime(61));
    expect((await space.plan(config)).action).toBe("create");
  });

  test("rotation follows the time of the refresh, and says why", async () => {
    const config = { ...encrypted, ...entry.lifetime, rotate_before_days: 45 };
    expect(await space.plan({ ...config, rotate_before_days: 60 })).toMatchObject({
      error: expect.stringContaining("every apply"),
      attribute: "rotate_before_days",
    });
    await space.apply({ ...config, rotate_before_days: 5 });
    rig.clock.offset = 13 * DAY;
    expect((await space.apply(config)).action).toBe("update");
    rig.clock.offset = 16 * DAY;
    expect((await space.apply(config, { refresh: false })).action).toBe("none");
    const rotated = await space.apply(config);
    expect(rotated).toMatchObject({
      action: "replace",
      error: "",
      warning: expect.stringMatching(/expires at.*hand the new one over/),
    });
    expect(await space.live()).toEqual([space.state.id]);
  });
});
