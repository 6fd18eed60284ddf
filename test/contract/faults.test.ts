import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { FAULTS } from "../support/fault-proxy.ts";
import { ISSUERS } from "../support/issuers.ts";
import { recipient } from "../support/keys.ts";
import { startVault } from "../support/vault.ts";
import { useVirtualTime } from "../support/virtual-time.ts";
import { startRig, Workspace } from "../support/workspace.ts";

const key = recipient();
const SINKS = {
  encrypted: () => ({ public_key: key.pem }),
  wrapped: () => ({ public_key: key.pem, vault_wrap: {} }),
  kv: (space) => ({ vault_kv: space.kv }),
};
const OPERATIONS = {
  create: { act: (space, config) => space.apply(config) },
  refresh: { exists: true, act: (space) => space.refresh() },
  destroy: { exists: true, act: (space) => space.destroy({ refresh: false }) },
};
const TIMEOUT = { timeout: "1s" };
const OPTIONS = {
  env: { VAULT_CLIENT_TIMEOUT: "1s" },
  settings: { ...TIMEOUT, gitea: TIMEOUT, tfe: TIMEOUT, gitlab: TIMEOUT, auth0: TIMEOUT },
};

let vault;
beforeAll(async () => {
  vault = await startVault({ tls: false });
});
afterAll(() => vault.stop());

describe.each(ISSUERS)("$type", (entry) => {
  let rig;
  beforeAll(async () => {
    rig = await startRig(entry, vault);
  });
  afterAll(() => rig.stop());

  // A sink makes the same requests for every service, so one service meets all sinks and the others the longest.
  const sinks = entry === ISSUERS[0] ? Object.keys(SINKS) : ["kv"];
  const cases = sinks.flatMap((sink) => Object.keys(OPERATIONS).map((operation) => [operation, sink]));

  test.each(cases)("%s with the %s sink keeps its promises under every fault at every request", async (name, sink) => {
    const { exists, act } = OPERATIONS[name];
    const args = await rig.service.newArgs();
    const passDeadlines = useVirtualTime();
    for (const proxy of rig.proxies) proxy.onHang = passDeadlines;

    /** Gives how many requests each proxy saw. */
    async function trial(label, inject) {
      await rig.reset();
      const space = new Workspace(rig, args, OPTIONS);
      const config = SINKS[sink](space);
      if (exists) expect((await space.apply(config)).error, label).toBe("");
      const held = space.ids;
      const before = rig.proxies.map(({ log }) => log.length);
      await inject();
      const { error } = await act(space, config);
      const counts = rig.proxies.map(({ log }, index) => log.length - before[index]);
      await rig.heal();

      expect(error, label).not.toContain("Unexpected error");
      expect(space.leaked(), `${label}: ${error}`).toBe(false);
      if (!label.includes(" from ")) expect(error, label).not.toContain("The search for it failed");
      if (name === "refresh") expect(space.ids, label).toEqual(held);
      if (name === "create" && !error && sink === "kv") expect(await space.works(await space.inKv()), label).toBe(true);
      for (const id of await space.strays()) await space.revokeAsTold(`${label}\n${error}`, id);

      if (name !== "destroy") {
        expect((await space.apply(config)).error, label).toBe("");
        expect(await space.live(), label).toEqual([space.state.id]);
        if (sink === "kv") expect(await space.works(await space.inKv()), label).toBe(true);
      }
      expect((await space.destroy({ refresh: false })).error, label).toBe("");
      expect(await space.live(), label).toEqual([]);
      return counts;
    }

    const counts = await trial("no fault", () => {});
    expect(Math.max(...counts)).toBeGreaterThan(0);
    for (const [index, proxy] of rig.proxies.entries()) {
      for (let request = 0; request < counts[index]; request++) {
        for (const [fault, inject] of Object.entries(FAULTS)) {
          for (const lasting of [false, true]) {
            const label = `${fault} ${lasting ? "from" : "at"} request ${request} to ${index === 0 ? "Vault" : "the service"}`;
            await trial(label, () => proxy.failAt(request, inject, { lasting }));
          }
        }
      }
    }
    const redirected = await Promise.all(rig.proxies.map(async (proxy) => (await proxy.elsewhere()).lines()));
    expect(redirected.flat().filter((line) => !line.includes(" /v1/") || line.includes("directories"))).toEqual([]);
  });
});
