import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { CLIS, Home } from "../support/home.ts";
import { ROOT } from "../support/process.ts";
import { startVault } from "../support/vault.ts";

// What a release wrote must open in every later one, so the files in a version's folder are never edited.
const STORED = join(ROOT, "test/stored/v1");
const read = (...names) => readFileSync(join(STORED, ...names), "utf8");
const TYPES = readdirSync(STORED).filter((name) => name !== "kv.json");

/**
 * No service can be made to hold a token of a given id, so a server replays what was answered when the state was
 * written. Expiry is moved far off on both sides, so that the samples do not age.
 */
async function open(cli, type, edit = (text) => text) {
  const unaged = (name) => read(type, name).replace(/("(?:expire[sd][_-]at|valid_until)": ")20/g, "$129");
  const replies = JSON.parse(unaged("replies.json"));
  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    fetch({ method, url }) {
      const body = replies[`${method} ${url.replace(server.url.origin, "")}`];
      return body ? Response.json(body, { headers: { "x-total-count": "1" } }) : new Response(null, { status: 501 });
    },
  });
  onTestFinished(() => server.stop(true));
  const addresses = [
    "VAULT_ADDR",
    "KEENAUTH_BASE_URL",
    "GITEA_BASE_URL",
    "TFE_HOSTNAME",
    "GITLAB_BASE_URL",
    "AUTH0_DOMAIN",
  ].map((name) => [name, server.url.origin]);
  const credentials = [
    "KEENAUTH_API_KEY",
    "GITEA_USERNAME",
    "GITEA_PASSWORD",
    "TFE_TOKEN",
    "GITLAB_TOKEN",
    "AUTH0_API_TOKEN",
  ].map((name) => [name, "unused"]);
  const module = await new Home(Object.fromEntries([...addresses, ...credentials]))
    .withProviders()
    .module(cli, "", { trace: false });
  module.write("main.tf", read(type, "main.tf"));
  module.write("terraform.tfstate", edit(unaged("state.json")));
  await module.must("init");
  return module;
}

describe.each(CLIS)("with %s", (cli) => {
  test.each(TYPES)("version 1 state of %s opens whole and plans no change", async (type) => {
    const module = await open(cli, type);
    const before = module.attributes(type);
    expect(await module.plan()).toMatchObject({ status: 0, text: expect.not.stringContaining("Warning") });
    await module.apply("-refresh-only");
    const after = module.attributes(type);
    for (const [name, value] of Object.entries(before)) expect(after[name]?.value ?? after[name], name).toEqual(value);
  });

  test("state from a newer schema is refused", async () => {
    const module = await open(cli, TYPES[0], (text) => text.replace('"schema_version": 1', '"schema_version": 99'));
    expect(await module.plan()).toMatchObject({ status: 1, text: expect.stringMatching(/newer provider/) });
  });
});

test("version 1 of the KV layout is served, and a provider's secret is still told from a login's", async () => {
  const vault = await startVault({ tls: false });
  onTestFinished(vault.stop);
  const home = new Home({ ...vault.env, TF_TOKEN_VAULT_PATH: "secret/tf" });
  for (const [host, { data, custom_metadata }] of Object.entries(JSON.parse(read("kv.json")))) {
    await vault.write("secret", `tf/${host}`, data);
    if (custom_metadata) await vault.api("POST", `secret/metadata/tf/${host}`, { custom_metadata });
    expect(JSON.parse((await home.helper(["get", host])).stdout)).toEqual(data);
    expect((await home.helper(["forget", host])).status).toBe(custom_metadata ? 1 : 0);
  }
});
