import * as fc from "fast-check";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { FAULTS } from "../support/fault-proxy.ts";
import { issuer } from "../support/issuers.ts";
import { recipient } from "../support/keys.ts";
import { startVault } from "../support/vault.ts";
import { useVirtualTime } from "../support/virtual-time.ts";
import { startRig } from "../support/workspace.ts";

const DAY = 86_400_000;
const key = recipient();

const fault = fc.record({
  proxy: fc.nat(1),
  at: fc.nat(7),
  name: fc.constantFrom(...Object.keys(FAULTS)),
  lasting: fc.boolean(),
});
const step = fc.record({
  action: fc.constantFrom(
    "apply",
    "apply",
    "change",
    "rotate",
    "revoke outside",
    "delete in KV",
    "expire",
    "destroy",
    "other server",
    "other Vault",
    "second state",
    "killed CLI",
  ),
  faults: fc.array(fault, { maxLength: 2, size: "small" }),
});
const scenario = fc.record({
  createFirst: fc.boolean(),
  wrap: fc.boolean(),
  steps: fc.array(step, { minLength: 5, maxLength: 12 }),
});

let vault;
let otherVault;
beforeAll(async () => {
  [vault, otherVault] = await Promise.all([startVault({ tls: false }), startVault({ tls: false })]);
});
afterAll(() => Promise.all([vault.stop(), otherVault.stop()]));

const OPTIONS = { env: { VAULT_CLIENT_TIMEOUT: "1s" }, settings: { timeout: "1s", gitlab: { timeout: "1s" } } };

/** What is attempted beside the resource's own life. None may change its tokens or its path. */
const INTRUSIONS = {
  async "other server"({ space, other }) {
    await other.service.plant(space.args, space.state.id);
    space.env = { ...OPTIONS.env, ...other.service.env(other.serviceProxy.url) };
    expect((await space.destroy({ refresh: false })).error).toContain("Nothing was changed");
    expect(await other.service.live(space.args)).toContain(space.state.id);
  },
  async "other Vault"({ space, config }) {
    space.env = { ...OPTIONS.env, ...otherVault.env };
    expect((await space.apply(config, { replace: true })).error).toContain(otherVault.url);
    expect(await otherVault.read("secret", space.kvKey)).toBeUndefined();
  },
  async "second state"({ rig, config }) {
    const second = await rig.workspace(OPTIONS);
    expect((await second.apply(config)).error).toContain("belongs to");
    expect(await second.live()).toEqual([]);
  },
};

async function intrude(action, world) {
  const { space } = world;
  const snapshot = async () => ({ ids: space.ids, live: await space.live(), inKv: await space.inKv() });
  const before = await snapshot();
  await INTRUSIONS[action](world);
  space.env = OPTIONS.env;
  expect(await snapshot(), action).toEqual(before);
}

/** A rotation whose CLI is killed leaves readers a valid token, and the next plan says how to revoke it. */
async function killDuringRotation({ space, config }) {
  await space.apply(config, { replace: true, killed: true });
  expect(await space.works(await space.inKv())).toBe(true);
  const [stray] = await space.strays();
  await space.revokeAsTold((await space.plan(config)).warning, stray);
}

// One service with two places and no marker, and one with a marker.
test.each(["keenauth_directory_token", "sealed_gitlab_access_token"])(
  "%s keeps its promises through random histories",
  async (type) => {
    const [rig, other] = [await startRig(issuer(type), vault), await startRig(issuer(type), otherVault)];
    onTestFinished(() => Promise.all([rig.stop(), other.stop()]));
    const passDeadlines = useVirtualTime();
    for (const proxy of rig.proxies) proxy.onHang = passDeadlines;

    async function play({ createFirst, wrap, steps }) {
      await rig.reset();
      const space = await rig.workspace({ ...OPTIONS, createFirst });
      // The model: what was asked for, and the token that has no reason to change.
      let changed = false;
      let settled;
      const config = () => ({
        public_key: key.pem,
        vault_wrap: wrap ? {} : null,
        vault_kv: space.kv,
        expires_in_days: 60,
        rotate_before_days: 20,
        ...(changed && rig.entry.change),
      });

      for (const { action, faults } of [...steps, { action: "apply", faults: [] }, { action: "destroy", faults: [] }]) {
        const world = { rig, other, space, config: config() };
        if (action in INTRUSIONS) {
          if (settled) await intrude(action, world);
          continue;
        }
        if (action === "killed CLI" && !settled) continue;
        if (action === "killed CLI") await killDuringRotation(world);
        if (action !== "apply") settled = undefined;
        const before = space.state?.id;
        if (action === "change") changed = !changed;
        if (action === "rotate") rig.clock.offset += 45 * DAY;
        if (action === "expire") rig.clock.offset += 61 * DAY;
        if (action === "revoke outside" && before) await rig.service.revoke(space.args, before);
        if (action === "delete in KV") await vault.api("DELETE", `secret/data/${space.kvKey}`);
        const act = () => (action === "destroy" ? space.destroy() : space.apply(config()));
        for (const { proxy, at, name, lasting } of faults) {
          await rig.proxies[proxy].failAt(at, FAULTS[name], { lasting });
        }
        let { error, warning } = await act();
        await rig.heal();

        expect(space.leaked()).toBe(false);
        expect(error).not.toContain("Unexpected error");
        for (const id of await space.strays()) await space.revokeAsTold(error, id);
        if (faults.length === 0 && error.includes("409")) {
          await space.revokeAsTold(error, space.ids[0]);
          ({ error } = await act());
        }
        if (faults.length === 0) expect(error).toBe("");
        if (settled) expect(space.state.id).toBe(settled);
        if (error) continue;
        expect(await space.live()).toEqual(action === "destroy" ? [] : [space.state.id]);
        // A fault that hides the state of the path is a warning, and the next apply acts on it.
        if (action === "destroy" || (faults.length > 0 && /Cannot tell|Another token was/.test(warning))) continue;
        expect(await space.works(await space.inKv())).toBe(true);
        if (!["apply", "change"].includes(action)) expect(space.state.id).not.toBe(before);
        settled = space.state.id;
      }
    }
    await fc.assert(fc.property(scenario, play), { numRuns: 60, endOnFailure: true });
  },
);
