// sealed_resource with a vendor that misbehaves.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { UNKNOWN } from "../../src/provider/framework/values.ts";
import { sealed } from "../../src/provider/sealed/provider.ts";
import { FAULTS } from "../support/fault-proxy.ts";
import { FICKLE, MISBEHAVIOURS, startFickle } from "../support/fickle/cloud.ts";
import { holdsSecret } from "../support/home.ts";
import { scratchFolder, unique } from "../support/process.ts";
import { startVault } from "../support/vault.ts";
import { useVirtualTime } from "../support/virtual-time.ts";
import { startRig, Workspace } from "../support/workspace.ts";

const KV_WRITE = /^POST \/v1\/secret\/data\//;
const DAY = 86_400_000;

let vault;
let cloud;
let rig;
let passDeadlines;
beforeAll(async () => {
  [vault, cloud] = await Promise.all([startVault({ tls: false }), startFickle()]);
  // The provider finds a vendor from its working directory.
  const module = scratchFolder();
  process.chdir(module);
  writeFileSync(".terraform.lock.hcl", `provider "${FICKLE}" {\n  version = "1.0.0"\n}\n`);
  cloud.install(join(module, ".terraform/providers"));
  const env = () => ({ TF_DATA_DIR: join(module, ".terraform") });
  rig = await startRig({ type: "sealed_resource", provider: sealed, start: () => ({ env, stop() {} }) }, vault);
});
afterAll(() => Promise.all([rig.stop(), vault.stop(), cloud.stop()]));
beforeEach(async () => {
  await rig.reset();
  cloud.behave();
  cloud.calls.length = 0;
  passDeadlines = useVirtualTime();
});

/** One fickle_key, whose secrets go to KV. */
function newKey({ createFirst = true, owner = "test" } = {}) {
  const name = unique("name");
  const settings = { providers: { fickle: { account: "first" } } };
  const space = new Workspace(rig, { type: "fickle_key" }, { createFirst, settings });
  const mintedBefore = cloud.minted.length;
  return {
    space,
    config: (args, more) => ({ arguments: { name, ...args }, vault_kv: { ...space.kv, owner }, ...more }),
    live: () => cloud.live(name),
    inKv: () => vault.read("secret", space.kvKey),
    leaked: () => holdsSecret(JSON.stringify(space.transcript), [vault.token, ...cloud.minted.slice(mintedBefore)]),
    /** A hang lasts until the user interrupts, and the child's time is up. */
    misbehave(operation, fault) {
      const interrupt = () => {
        space.engine.stop();
        setTimeout(passDeadlines, 50);
      };
      cloud.misbehave(operation, fault, fault === "a hang" ? interrupt : undefined);
    },
  };
}

/** What must hold after any command. A key that no state holds is deleted, as the error says to. */
function checkPromises({ space, live, leaked }, { error }) {
  expect(leaked(), error).toBe(false);
  expect(error).not.toContain("Unexpected error");
  expect(cloud.runningChildren()).toEqual([]);
  cloud.calls.length = 0;
  for (const id of live().filter((id) => !space.ids.includes(id))) {
    expect(error, "a key that no state holds is named").toMatch(/may have made a fickle_key|No state holds it/);
    cloud.keys.delete(id);
  }
}

async function expectSettled(key, config) {
  cloud.behave();
  expect((await key.space.apply(config)).error).toBe("");
  expect(key.live()).toEqual([key.space.state.id]);
  expect(cloud.works((await key.inKv()).secret), "KV holds the live secret").toBe(true);
}

const OPERATIONS = {
  create: ({ space, config }) => space.apply(config()),
  read: ({ space }) => space.refresh(),
  update: ({ space, config }) => space.apply(config({ generation: 2 }), { refresh: false }),
  delete: ({ space }) => space.destroy({ refresh: false }),
};

describe.each(Object.keys(OPERATIONS))("in a %s", (operation) => {
  test.each(MISBEHAVIOURS)("%s leaks nothing, leaves no child, and loses no key", async (fault) => {
    const key = newKey();
    if (operation !== "create") await key.space.apply(key.config());
    const held = key.space.ids;
    key.misbehave(operation, fault);
    checkPromises(key, await OPERATIONS[operation](key));
    if (operation === "read" || operation === "update") {
      expect(key.space.ids, "state is kept").toEqual(held);
      expect(key.live(), "nothing is destroyed").toEqual(held);
    }
    await expectSettled(key, key.config(operation === "update" ? { generation: 2 } : {}));
  });
});

test.each([
  ["the secret in its id", /keeps a secret in its id.*so it was revoked/s],
  ["the secret in its private bytes", /keeps a secret in its private state.*so it was revoked/s],
  ["the secret in base64", /repeats a secret in echo.*Add "echo" to secrets.*so it was revoked/s],
])("a create with %s says why, and destroys what it made", async (fault, cause) => {
  const key = newKey();
  key.misbehave("create", fault);
  expect((await key.space.apply(key.config())).error).toMatch(cause);
  expect(key.live()).toEqual([]);
});

test("an attribute in secrets is kept out of state and delivered, and a vendor's own words get through", async () => {
  const key = newKey();
  const config = key.config({}, { secrets: ["echo"] });
  key.misbehave("create", "the secret in base64");
  expect((await key.space.apply(config)).error).toBe("");
  expect(Object.keys(await key.inKv()).sort()).toEqual(["echo", "id", "pin", "secret"]);
  key.misbehave("read", "an error that echoes the secret");
  expect((await key.space.refresh()).error).toMatch(/fickle provider says: .*AccessDenied for \[redacted\]/);
  expect(key.leaked()).toBe(false);
});

test("a failed delivery destroys what was made, and taints it if that fails too", async () => {
  const key = newKey();
  rig.vaultProxy.failWhen(KV_WRITE, FAULTS[403]);
  expect((await key.space.apply(key.config())).error).toContain("so it was revoked");
  expect(key.live()).toEqual([]);
  key.misbehave("delete", "a crash");
  expect((await key.space.apply(key.config())).error).toContain("kept in state as tainted");
  expect(key.space.current.tainted).toBe(true);
  await rig.heal();
  await expectSettled(key, key.config());
});

test("an update keeps the delivered secret, or delivers a new one whole, or has the resource replaced", async () => {
  const key = newKey({ owner: null, createFirst: false });
  await key.space.apply(key.config());
  const { id, serial } = key.space.state;
  expect(await key.space.apply(key.config({ note: "a" }))).toMatchObject({ action: "update", error: "" });
  expect(key.space.state).toMatchObject({ serial, vault_kv_version: 1 });

  await expectSettled(key, key.config({ generation: 2 }));
  expect(key.space.state).toMatchObject({ id, vault_kv_version: 2 });
  expect(key.space.state.serial).not.toBe(serial);

  const whole = await key.inKv();
  key.misbehave("update", "half of the new secrets");
  expect((await key.space.apply(key.config({ generation: 3 }))).error).toMatch(/no value for "pin".*not delivered/s);
  expect(await key.inKv()).toEqual(whole);
  await expectSettled(key, key.config({ generation: 3 }));
  expect(key.space.state.id).not.toBe(id);
});

test("a change to a delivered attribute that is no secret replaces the resource", async () => {
  const key = newKey();
  const fields = { secret: "secret", note: "note" };
  await key.space.apply(key.config({ note: "a" }, { fields }));
  expect((await key.space.apply(key.config({ note: "b" }, { fields }))).action).toBe("replace");
  expect((await key.inKv()).note).toBe("b");
  expect((await key.space.plan(key.config({ note: UNKNOWN }, { fields }))).action).toBe("replace");
});

test("a live version is written over only under its named owner", async () => {
  const [key, stranger] = [newKey({ owner: null }), newKey({ owner: "another" })];
  await key.space.apply(key.config());
  expect((await key.space.apply(key.config(), { replace: true })).error).toContain("only under vault_kv.owner");
  const onItsPath = stranger.config({}, { vault_kv: { ...key.space.kv, owner: "another" } });
  expect((await stranger.space.apply(onItsPath)).error).toContain("belongs to fickle_key");

  const owned = key.config({}, { vault_kv: { ...key.space.kv, owner: "ci" }, rotate_after_days: 5 });
  expect((await key.space.apply(owned)).action).toBe("update");
  key.space.clockError = 6 * DAY;
  expect(await key.space.apply(owned)).toMatchObject({ action: "replace", error: "" });
});

test("a key that was deleted outside is named and made again, also without an owner", async () => {
  const key = newKey({ owner: null, createFirst: false });
  await key.space.apply(key.config());
  const { id } = key.space.state;
  cloud.keys.delete(id);
  expect((await key.space.plan(key.config())).warning).toContain(`fickle_key ${id} is gone`);
  await expectSettled(key, key.config());
});

test("under other settings a key is never taken for gone, and a new credential is no other setting", async () => {
  const key = newKey();
  const { space, config } = key;
  await space.apply(config());
  space.settings = { providers: { fickle: { account: "second" } } };
  for (const refresh of [true, false]) {
    expect((await space.apply(config(), { refresh, replace: true })).error).toContain("providers.fickle has changed");
    expect((await space.destroy({ refresh })).error).toContain("providers.fickle has changed");
  }
  expect(key.live()).toEqual([space.state.id]);

  space.settings = { providers: { fickle: { account: "first", token: "renewed" } } };
  cloud.keys.delete(space.state.id);
  expect(await space.plan(config())).toMatchObject({ action: "create", error: "" });
});

test("a destroy without a refresh names a key that it does not find, and believes that from its own Vault alone", async () => {
  const [key, otherVault] = [newKey(), await startVault({ tls: false })];
  onTestFinished(otherVault.stop);
  await key.space.apply(key.config());
  const { id } = key.space.state;
  cloud.keys.delete(id);
  key.space.env = otherVault.env;
  expect((await key.space.destroy({ refresh: false })).error).toContain(otherVault.url);
  key.space.env = {};
  expect(await key.space.destroy({ refresh: false })).toMatchObject({
    error: "",
    warning: expect.stringContaining(`${id} is gone`),
  });
});

test("a tainted key without an owner is replaced", async () => {
  const key = newKey({ owner: null, createFirst: false });
  await key.space.apply(key.config());
  key.space.current.tainted = true;
  await expectSettled(key, key.config());
});

test("no new secret is made for a path that would refuse it", async () => {
  const key = newKey();
  await key.space.apply(key.config());
  const { secret } = await key.inKv();
  await vault.write("secret", key.space.kvKey, { secret, added: "by hand" });
  expect((await key.space.apply(key.config({ generation: 2 }))).error).toContain("no provider wrote");
  expect(cloud.works(secret)).toBe(true);
});

test("a key that a killed CLI left in KV is named until its version is destroyed", async () => {
  const key = newKey();
  await key.space.apply(key.config(), { killed: true });
  const [stray] = key.live();
  await key.space.apply(key.config());
  expect((await key.space.plan(key.config())).warning).toMatch(
    new RegExp(`${stray}.*vault kv destroy .*-versions=1`, "s"),
  );
  await vault.api("POST", `secret/destroy/${key.space.kvKey}`, { versions: [1] });
  expect((await key.space.plan(key.config())).warning).toBe("");
});

test("the promises hold through random histories", async () => {
  const fault = fc.record({
    operation: fc.constantFrom(...Object.keys(OPERATIONS)),
    name: fc.constantFrom(...MISBEHAVIOURS),
  });
  const step = fc.record({
    action: fc.constantFrom(
      "apply",
      "note",
      "renew",
      "replace",
      "delete outside",
      "Vault fails",
      "killed CLI",
      "destroy",
    ),
    fault: fc.option(fault, { freq: 3 }),
  });

  async function play(createFirst, steps) {
    const key = newKey({ createFirst });
    const args = { note: "0", generation: 0 };
    for (const { action, fault } of steps) {
      if (action === "note") args.note += "+";
      if (action === "renew") args.generation++;
      if (action === "delete outside") cloud.keys.delete(key.space.state?.id);
      if (action === "Vault fails") rig.vaultProxy.failWhen(KV_WRITE, FAULTS[403]);
      if (fault) key.misbehave(fault.operation, fault.name);
      const options = {
        replace: ["replace", "Vault fails", "killed CLI"].includes(action),
        killed: action === "killed CLI",
      };
      const outcome = await (action === "destroy" ? key.space.destroy() : key.space.apply(key.config(args), options));
      cloud.behave();
      await rig.heal();
      if (options.killed) await deleteAsNamed(key, key.config(args));
      checkPromises(key, outcome);
    }
    await expectSettled(key, key.config(args));
    expect((await key.space.destroy()).error).toBe("");
    expect(key.live()).toEqual([]);
  }

  /** Nobody reads a killed CLI's error, so what has reached KV must be named by the next plan. */
  async function deleteAsNamed(key, config) {
    const { warning } = await key.space.plan(config);
    const inKv = (await key.inKv())?.id;
    if (!inKv || key.space.ids.includes(inKv) || !key.live().includes(inKv)) return;
    expect(warning).toContain(inKv);
    cloud.keys.delete(inKv);
  }

  const steps = fc.array(step, { minLength: 4, maxLength: 8 });
  await fc.assert(fc.property(fc.boolean(), steps, play), { numRuns: 12, endOnFailure: true });
});
