import { afterAll, beforeAll, beforeEach, expect, onTestFinished, test } from "vitest";
import { startProxy } from "../support/fault-proxy.ts";
import { Home } from "../support/home.ts";
import { unique, waitFor } from "../support/process.ts";
import { grants, startVault } from "../support/vault.ts";

const HOST = "app.terraform.io";
const failure = (cause) => ({ status: 1, stdout: "", stderr: expect.stringMatching(cause) });

let vault;
let home;
let own;
let team;
let company;
beforeAll(async () => {
  vault = await startVault({ tls: false });
});
afterAll(() => vault.stop());
beforeEach(() => {
  [own, team, company] = ["own", "team", "company"].map(unique);
  home = new Home(vault.env).withHelper([
    `--vault-path=secret/data/${own}`,
    `--shared-paths=secret/data/${team}, secret/data/${company}`,
  ]);
});

const put = (folder, host = HOST) => vault.write("secret", `${folder}/${host}`, { token: `${folder}'s` });
const served = async (flags = [], options) =>
  JSON.parse((await home.helper([...flags, "get", HOST], options)).stdout).token;
/** Options for a token that may do everything, but not in this folder. */
async function deniedIn(folder) {
  const all = ["create", "read", "update", "delete", "list"];
  return {
    env: { VAULT_TOKEN: await vault.tokenFor(grants({ "secret/*": all, [`secret/data/${folder}/*`]: ["deny"] })) },
  };
}

test("get answers from the first folder that has the host", async () => {
  expect(await served()).toBeUndefined();
  for (const folder of [company, team, own]) {
    await put(folder);
    expect(await served()).toBe(`${folder}'s`);
  }
  await vault.api("DELETE", `secret/data/${own}/${HOST}`);
  expect(await served(), "a deleted version").toBe(`${team}'s`);
  expect(await served([`--vault-path=secret/${own}`]), "a typed folder stands alone").toBeUndefined();
  expect(await served(["--shared-paths="]), "an empty list").toBeUndefined();
});

test("a folder that cannot be read is an error, unless an earlier one answered", async () => {
  const denied = await deniedIn(team);
  await put(company);
  expect(await home.helper(["get", HOST], denied)).toMatchObject(failure(new RegExp(`denied.*${team}`)));
  await put(own);
  expect(await served([], denied)).toBe(`${own}'s`);
});

test("a folder on KV v1 is never passed over", async () => {
  const v1 = await vault.mount({ version: 1 });
  await put(team);
  const result = await home.helper([`--shared-paths=${v1}/data/x,secret/data/${team}`, "get", HOST]);
  expect(result).toMatchObject(failure(/KV v1/));
});

test("the folders are asked at the same time, with one request each", async () => {
  await put(company);
  const proxy = await startProxy(vault.url);
  onTestFinished(proxy.stop);
  proxy.failWhen(/./, async (call) => {
    await waitFor("all three requests", () => proxy.log.length >= 3, 10);
    await call.pass();
  });
  expect(await served([], { env: { VAULT_ADDR: proxy.url } })).toBe(`${company}'s`);
  expect(proxy.lines().sort()).toEqual([company, own, team].map((folder) => `GET /v1/secret/data/${folder}/${HOST}`));
});

test("store and forget touch only the own folder, and forget fails while a shared one could answer", async () => {
  await put(team);
  await home.helper(["store", HOST], { input: '{"token":"mine"}' });
  expect(await served()).toBe("mine");
  expect(await home.helper(["forget", HOST])).toMatchObject(failure(new RegExp(`no longer has.*secret/${team}/`)));
  expect(await served()).toBe(`${team}'s`);

  await put(own, "other.example");
  const unsure = await home.helper(["forget", "other.example"], await deniedIn(company));
  expect(unsure).toMatchObject(failure(new RegExp(`shared folder secret/data/${company} cannot be read`)));
  expect(await vault.read("secret", `${own}/other.example`)).toBeUndefined();
  expect(await home.helper(["forget", "other.example"])).toMatchObject({ status: 0 });
});

test("list shows where each host comes from, and which are outranked", async () => {
  await Promise.all([put(own), put(team), put(company, "git@git.example")]);
  expect(JSON.parse((await home.helper(["list", "--json"])).stdout)).toMatchObject([
    { host: HOST, protocol: "terraform", folder: `secret/${own}`, outranked: false },
    { host: HOST, protocol: "terraform", folder: `secret/${team}`, outranked: true },
    { host: "git.example", protocol: "git", folder: `secret/${company}`, outranked: false },
  ]);
  expect((await home.helper(["list"])).stdout).toMatch(
    new RegExp(`^HOST +FOLDER.*\n${HOST} +secret/${own} .*Z\n${HOST} +secret/${team} .*outranked\ngit@git.example `),
  );
});

test("list on a folder of folders says so", async () => {
  await put(`${own}/ann`);
  expect((await home.helper(["list"])).stdout).toMatch(/is a folder of folders:\n {2}ann\/\n/);
});

test("list does not call a folder empty when --hosts hides its secrets", async () => {
  await put(own);
  expect((await home.helper(["list", "--hosts=other.example"])).stdout).toContain("No host of --hosts is stored");
});

test("a folder that is named twice counts once", async () => {
  await put(team);
  const { stdout } = await home.helper([
    "list",
    "--json",
    `--vault-path=secret/${team}`,
    `--shared-paths=secret/${team}/`,
  ]);
  expect(JSON.parse(stdout)).toMatchObject([{ host: HOST, outranked: false }]);
});

test("exec covers every folder under the policy that is printed, which writes to no shared one", async () => {
  await Promise.all([put(own), put(team), put(company, "other.example")]);
  const options = { env: { VAULT_TOKEN: await vault.tokenFor((await home.helper(["policy"])).stdout) }, input: "{}" };
  for (const flags of [[], [`--hosts=${HOST},other.example`]]) {
    const { stdout } = await home.helper(["exec", ...flags, "--", "env"], options);
    expect(stdout).toContain(`TF_TOKEN_app_terraform_io=${own}'s\n`);
    expect(stdout).toContain(`TF_TOKEN_other_example=${company}'s\n`);
  }
  expect(await home.helper(["list"], options)).toMatchObject({ status: 0 });
  expect(await home.helper([`--vault-path=secret/${team}`, "store", HOST], options)).toMatchObject(failure(/denied/));
  expect((await home.helper(["policy", "--for=sink"])).stdout).not.toContain(team);
});
