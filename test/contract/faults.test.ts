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
    const setting = { rig, name, sink, args: await rig.service.newArgs() };
    const passDeadlines = useVirtualTime();
    for (const proxy of rig.proxies) proxy.onHang = passDeadlines;

    const requests = await trial(setting, { label: "no fault", inject() {} });
    expect(requests.length).toBeGreaterThan(0);
    // For the same reason, only the first service meets the faults of a Vault that is not its own issuer.
    const tried = requests.filter(({ proxy }) => entry === ISSUERS[0] || proxy === rig.serviceProxy);
    for (const fault of tried.flatMap(faultsAt)) await trial(setting, fault);

    const redirected = await Promise.all(rig.proxies.map(async (proxy) => (await proxy.elsewhere()).lines()));
    expect(redirected.flat().filter((line) => !line.includes(" /v1/") || line.includes("directories"))).toEqual([]);
  });
});

/** Every fault at one request, for that request alone and for all later ones too. */
function faultsAt({ proxy, number, line }) {
  const kinds = Object.keys(FAULTS).flatMap((name) => [
    { name, lasting: false },
    { name, lasting: true },
  ]);
  return kinds.map(({ name, lasting }) => ({
    label: `${name} ${lasting ? "from" : "at"} request ${number}, ${line}`,
    lasting,
    inject: () => proxy.failAt(number, FAULTS[name], { lasting }),
  }));
}

/** Runs one operation under one fault, checks the promises, and cleans up. Gives the requests that it made. */
async function trial({ rig, name, sink, args }, { label, lasting, inject }) {
  const { exists, act } = OPERATIONS[name];
  await rig.reset();
  const space = new Workspace(rig, args, OPTIONS);
  const config = SINKS[sink](space);
  if (exists) expect((await space.apply(config)).error, label).toBe("");
  const held = space.ids;
  const before = new Map(rig.proxies.map((proxy) => [proxy, proxy.log.length]));
  await inject();
  const { error } = await act(space, config);
  const requests = rig.proxies.flatMap((proxy) =>
    proxy
      .lines()
      .slice(before.get(proxy))
      .map((line, number) => ({ proxy, number, line })),
  );
  await rig.heal();

  expect(error, label).not.toContain("Unexpected error");
  expect(space.leaked(), `${label}: ${error}`).toBe(false);
  if (!lasting) expect(error, label).not.toContain("The search for it failed");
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
  return requests;
}
