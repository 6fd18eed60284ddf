import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { CLIS, CREATE_FIRST, Home, requireVendors, resourceBlock } from "../support/home.ts";
import { ISSUERS } from "../support/issuers.ts";
import { ROOT, unique } from "../support/process.ts";
import { grants, startVault } from "../support/vault.ts";

// What a release wrote must open in every later one, so the files in a version's folder are never edited.
const STORED = join(ROOT, "test/stored");
const VERSIONS = readdirSync(STORED);
const SAMPLES = VERSIONS.flatMap((version) =>
  readdirSync(join(STORED, version))
    .filter((name) => name !== "kv.json")
    .map((type) => [version, type]),
);
const read = (...names) => readFileSync(join(STORED, ...names), "utf8");

const ADDRESSES = "VAULT_ADDR KEENAUTH_BASE_URL GITEA_BASE_URL TFE_HOSTNAME GITLAB_BASE_URL AUTH0_DOMAIN".split(" ");
const CREDENTIALS = "KEENAUTH_API_KEY GITEA_USERNAME GITEA_PASSWORD TFE_TOKEN GITLAB_TOKEN AUTH0_API_TOKEN".split(" ");

let vault;
beforeAll(async () => {
  vault = await startVault({ tls: false });
  await vault.enableAuth("approle", "approle");
});
afterAll(() => vault.stop());

/**
 * No service can be made to hold a token of a given id, so a server replays what was answered when the state was
 * written. Expiry is moved far off on both sides, so that the samples do not age.
 */
async function open(cli, version, type, edit = (text) => text) {
  const unaged = (name) => read(version, type, name).replace(/("(?:expire[sd][_-]at|valid_until)": ")20/g, "$129");
  const replies = JSON.parse(unaged("replies.json"));
  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    fetch({ method, url }) {
      const body = replies[`${method} ${url.replace(server.url.origin, "")}`];
      return body ? Response.json(body, { headers: { "x-total-count": "1" } }) : new Response(null, { status: 400 });
    },
  });
  onTestFinished(() => server.stop(true));
  const env = [...ADDRESSES.map((name) => [name, server.url.origin]), ...CREDENTIALS.map((name) => [name, "unused"])];
  const home = await new Home(Object.fromEntries(env)).withProviders().withVendors("random");
  const module = await home.module(cli, "", { trace: false });
  module.write("main.tf", read(version, type, "main.tf"));
  if (type === "sealed_resource") module.write("vendors_override.tf", requireVendors("random"));
  module.write("terraform.tfstate", edit(unaged("state.json")));
  await module.must("init");
  return module;
}

test("each resource has a sample", () => {
  const types = ISSUERS.flatMap(({ provider }) => Object.keys(provider.resources));
  expect(new Set(SAMPLES.map(([, type]) => type))).toEqual(new Set(types));
});

describe.each(CLIS)("with %s", (cli) => {
  test.each(SAMPLES)("%s state of %s opens whole and plans no change", async (version, type) => {
    const module = await open(cli, version, type);
    // The replay's address is a new one, which the refresh records.
    const { server: _, vault_kv_server: __, ...before } = module.attributes(type);
    expect(await module.plan()).toMatchObject({ status: 0, text: expect.not.stringContaining("Warning") });
    await module.apply("-refresh-only");
    const after = module.attributes(type);
    // Version 2 stores an object together with its type.
    const plain = (value) => value?.value ?? value;
    for (const [name, value] of Object.entries(before)) expect(plain(after[name]), name).toEqual(plain(value));
  });

  test("state from a newer schema is refused", async () => {
    const newer = (text) => text.replace('"schema_version": 1', '"schema_version": 99');
    const module = await open(cli, "v1", "keenauth_directory", newer);
    expect(await module.plan()).toMatchObject({ status: 1, text: expect.stringMatching(/newer provider/) });
  });

  test("a live token of version 1 opens, rotates and is destroyed under the policies that 0.1.0 gave", async () => {
    const [type, role, folder] = ["sealed_approle_secret_id", unique("role"), unique("f")];
    const rolePath = `auth/approle/role/${role}`;
    await vault.api("POST", rolePath, {});
    const made = (await vault.api("POST", `${rolePath}/secret-id`, { metadata: '{"sealed_marker":"0eac0071"}' })).data;
    await vault.api("POST", `secret/metadata/${folder}/app`, {
      custom_metadata: { "terraform-provider-versions": "1" },
    });
    const written = (await vault.write("secret", `${folder}/app`, { token: made.secret_id })).data;

    const path = `secret/${folder}/app`;
    const state = JSON.parse(read("v1", type, "state.json"));
    const [instance] = state.resources[0].instances;
    const unused = Object.keys(instance.attributes).filter((name) => /public_key|wrap/.test(name));
    Object.assign(instance.attributes, Object.fromEntries(unused.map((name) => [name, null])), {
      id: made.secret_id_accessor,
      role_name: role,
      vault_kv: { path, field: "token" },
      vault_kv_version: 1,
      vault_kv_written_at: written.created_time,
    });
    const VAULT_TOKEN = await vault.tokenFor(
      grants({
        [`secret/data/${folder}/+`]: ["update"],
        [`secret/metadata/${folder}/+`]: ["create", "read", "update"],
        [`secret/destroy/${folder}/+`]: ["update"],
        [`${rolePath}/secret-id`]: ["update", "list"],
        [`${rolePath}/secret-id-accessor/*`]: ["update"],
      }),
    );
    const text = resourceBlock(type, { role_name: role, vault_kv: { path } }, CREATE_FIRST);
    const files = { "terraform.tfstate": JSON.stringify(state) };
    const module = await new Home({ ...vault.env, VAULT_TOKEN }).withProviders().module(cli, text, { files });
    const live = async () => (await vault.request("GET", `${rolePath}/secret-id?list=true`)).data?.keys ?? [];

    for (const flags of [["-refresh=false"], []]) expect((await module.plan(...flags)).status).toBe(0);
    expect((await module.apply(`-replace=${type}.test`)).text).not.toContain("Warning");
    expect(module.attributes(type).server_id).toMatch(/^auth_approle_/);
    expect(await live()).toEqual([module.attributes(type).id]);
    expect((await module.destroy()).text).not.toContain("Warning");
    expect(await live()).toEqual([]);
    expect(await vault.read("secret", `${folder}/app`)).toBeUndefined();
  });
});

test.each(VERSIONS)(
  "the KV layout of %s is served, and a provider's secret is told from a login's",
  async (version) => {
    const folder = unique("f");
    const home = new Home({ ...vault.env, TF_TOKEN_VAULT_PATH: `secret/${folder}` });
    const secrets = JSON.parse(read(version, "kv.json").replace(/(until\\":\\")20/, "$129"));
    for (const [name, { data, custom_metadata }] of Object.entries(secrets)) {
      await vault.write("secret", `${folder}/${name}`, data);
      if (custom_metadata) await vault.api("POST", `secret/metadata/${folder}/${name}`, { custom_metadata });
    }
    const listed = JSON.parse((await home.helper(["list", "--json"])).stdout);
    expect(listed).toHaveLength(Object.keys(secrets).length);
    for (const [host, { data, custom_metadata }] of Object.entries(secrets).filter(([name]) => !name.includes("@"))) {
      expect(JSON.parse((await home.helper(["get", host])).stdout)).toEqual(data);
      expect((await home.helper(["forget", host])).status).toBe(custom_metadata ? 1 : 0);
    }
  },
);
