import { expect, onTestFinished, test } from "vitest";
import { tool } from "../../scripts/tools.ts";
import { Home } from "../support/home.ts";
import { freePort, startServer, waitFor } from "../support/process.ts";
import { vaultApi } from "../support/vault.ts";

const MAX_ROUNDS = 400;

/** Three raft nodes on loopback, all voters. */
async function startCluster() {
  const home = new Home();
  const nodes = ["a", "b", "c"].map((id) => ({
    id,
    url: `http://127.0.0.1:${freePort()}`,
    cluster: `127.0.0.1:${freePort()}`,
  }));
  for (const node of nodes) {
    home.write(`${node.id}/.keep`, "");
    const config = `disable_mlock = true
      api_addr = "${node.url}"
      cluster_addr = "https://${node.cluster}"
      listener "tcp" {
        address = "${new URL(node.url).host}"
        cluster_address = "${node.cluster}"
        tls_disable = true
      }
      storage "raft" {
        path = "${home.file(node.id)}"
        node_id = "${node.id}"
        performance_multiplier = 2
        autopilot_reconcile_interval = "1s"
        autopilot_update_interval = "1s"
      }`;
    node.stop = startServer([await tool("vault"), "server", `-config=${home.write(`${node.id}.hcl`, config)}`], {
      env: home.env,
    });
    onTestFinished(node.stop);
    await waitFor("a node", () => vaultApi(node.url, "").api("GET", "sys/seal-status"));
  }
  const { keys, root_token: token } = await vaultApi(nodes[0].url, "").api("POST", "sys/init", {
    secret_shares: 1,
    secret_threshold: 1,
  });
  for (const node of nodes) {
    node.vault = vaultApi(node.url, token);
    if (node !== nodes[0]) await node.vault.api("POST", "sys/storage/raft/join", { leader_api_addr: nodes[0].url });
    await node.vault.api("POST", "sys/unseal", { key: keys[0] });
    if (node === nodes[0]) {
      await waitFor("a leader", () =>
        node.vault.api("POST", "sys/storage/raft/autopilot/configuration", { server_stabilization_time: "1s" }),
      );
    }
  }
  await waitFor(
    "three voters",
    async () =>
      (await nodes[0].vault.api("GET", "sys/storage/raft/configuration")).data.config.servers.filter(
        ({ voter }) => voter,
      ).length === 3,
  );
  return { nodes, token };
}

test("through a step-down and a killed leader, every call to a surviving node succeeds and no write is lost", async () => {
  const { nodes, token } = await startCluster();
  const mount = await nodes[0].vault.mount();
  const home = new Home({ VAULT_TOKEN: token });
  const stored = [];
  const leader = () =>
    waitFor("a leader", () =>
      Promise.any(
        nodes.map(async (node) => ((await node.vault.api("GET", "sys/leader")).is_self ? node : Promise.reject())),
      ),
    );

  /** Stores and reads through each of these nodes, from before the disturbance until well after it. */
  async function streamThrough(survivors, disturb) {
    let end = MAX_ROUNDS;
    let disturbance;
    for (let round = 0; round < end; round++) {
      if (round === 3) {
        disturbance = disturb().then(() => {
          end = Math.min(end, round + 10);
        });
      }
      await Promise.all(
        survivors.map(async ({ url }) => {
          const call = (verb, host, input) =>
            home.helper([`--vault-path=${mount}/data/tf`, `--address=${url}`, verb, host], { input });
          const host = `host-${crypto.randomUUID()}.example`;
          expect(await call("store", host, JSON.stringify({ token: host }))).toMatchObject({ status: 0, stderr: "" });
          stored.push(host);
          for (const known of [host, stored[0]]) {
            expect(await call("get", known)).toMatchObject({ stdout: `{"token":"${known}"}\n`, stderr: "" });
          }
        }),
      );
    }
    await disturbance;
  }

  await streamThrough(nodes, async () => (await leader()).vault.api("POST", "sys/step-down"));
  const doomed = await leader();
  const survivors = nodes.filter((node) => node !== doomed);
  await streamThrough(survivors, doomed.stop);
  for (const host of stored) expect(await survivors[0].vault.read(mount, `tf/${host}`)).toEqual({ token: host });
});
