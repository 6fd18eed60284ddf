import { mkdirSync, readdirSync, rmSync } from "node:fs";
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { startProxy } from "../support/fault-proxy.ts";
import { startGitea } from "../support/gitea.ts";
import { Home, resourceBlock } from "../support/home.ts";
import { certificateAuthority } from "../support/keys.ts";
import { startOciRegistry } from "../support/oci-registry.ts";
import { run, unique } from "../support/process.ts";
import { startVault } from "../support/vault.ts";

const HOST = "code.example";
const SILENT = { status: 0, stdout: "", stderr: "" };

let vault;
let authority;
let home;
let printed;
let own;
let team;
beforeAll(async () => {
  [vault, authority] = await Promise.all([startVault({ tls: false }), certificateAuthority()]);
  home = new Home({ ...vault.env, GIT_TERMINAL_PROMPT: "0", GIT_CONFIG_NOSYSTEM: "1" });
  Object.assign(home.env, {
    PATH: `${home.file("bin")}:${process.env.PATH}`,
    SSL_CERT_FILE: authority.file,
    GIT_SSL_CAINFO: authority.file,
  });
  mkdirSync(home.file("bin"));
});
afterAll(() => vault.stop());
beforeEach(async () => {
  [own, team] = [unique("own"), unique("team")];
  printed = (
    await home.helper(["install", `--vault-path=secret/${own}`, `--shared-paths=secret/${team}`, "--link=~/bin"])
  ).stdout;
  home.write(".gitconfig", /^\[credential\].*?= vault\n/ms.exec(printed)[0]);
});

const call = (name, args, input, env) =>
  run([home.file(`bin/${name}`), ...args], { env: { ...home.env, ...env }, input });
const versionOf = async (key) => (await vault.request("GET", `secret/metadata/${key}`)).data?.current_version;

/** A token as a provider leaves it: with no user name, and guarded. */
async function putAsProvider(key, token) {
  await vault.api("POST", `secret/metadata/${key}`, { custom_metadata: { "terraform-provider-versions": "1" } });
  await vault.write("secret", key, { token });
}

describe("git-credential-vault", () => {
  const request = (fields) =>
    Object.entries({ protocol: "https", host: HOST, ...fields })
      .map(([name, value]) => `${name}=${value}\n`)
      .join("");
  const helper = (verb, fields, env) => call("git-credential-vault", [verb], `${request(fields)}\n`, env);
  const git = (verb, fields, env) =>
    run(["git", "credential", verb], { env: { ...home.env, ...env }, input: request(fields) });
  const stored = () => vault.read("secret", `${own}/git@${HOST}`);
  const ANN = { username: "ann", password: "s3cret=é" };

  test("git stores a credential, gets it, and erases only that one", async () => {
    expect(await git("approve", ANN)).toMatchObject(SILENT);
    expect(await stored()).toEqual({ username: "ann", token: ANN.password });
    expect((await git("fill")).stdout).toBe(request(ANN));
    expect(await git("approve", ANN)).toMatchObject(SILENT);
    expect(await versionOf(`${own}/git@${HOST}`), "versions after the same store").toBe(1);
    await git("reject", { ...ANN, password: "an older one" });
    await git("reject", { ...ANN, username: "bob" });
    expect(await stored()).toBeDefined();
    await git("reject", ANN);
    expect(await stored()).toBeUndefined();
    await git("approve", ANN);
    await git("reject");
    expect(await stored(), "after a reject with no password").toBeUndefined();
  });

  test("a second account does not replace the first, until the advice is followed", async () => {
    const job = { username: "job", password: "short-lived" };
    await git("approve", ANN);
    const { stderr } = await git("approve", job);
    expect(await stored()).toEqual({ username: "ann", token: ANN.password });
    await run(["sh", "-c", /first run `(.*)`/.exec(stderr)[1]], { env: home.env });
    await git("approve", job);
    expect(await stored(), "after the advice").toEqual({ username: "job", token: job.password });
  });

  test("a password that is not UTF-8 is refused, and not stored altered", async () => {
    const result = await call("git-credential-vault", ["store"], Buffer.from(request(ANN), "latin1"));
    expect(result).toMatchObject({ status: 1, stderr: expect.stringContaining("not UTF-8") });
    expect(await stored()).toBeUndefined();
  });

  test("the empty helper keeps git's own store from saving a copy, also when it is for one host", async () => {
    home.write(
      ".gitconfig",
      `[credential]\nhelper = store\n[credential "https://${HOST}"]\nhelper =\nhelper = vault\n`,
    );
    onTestFinished(() => rmSync(home.file(".git-credentials")));
    await git("approve", ANN);
    await git("approve", { ...ANN, host: "other.example" });
    expect(await stored()).toBeDefined();
    expect(home.read(".git-credentials")).toMatch(/^\S+@other\.example\n$/);
  });

  test("a credential is for https on exactly its host, port and user", async () => {
    await helper("store", ANN);
    await vault.write("secret", `${own}/other.example`, { token: "Terraform's" });
    for (const fields of [
      { host: "Code.Example:443" },
      { username: "ann" },
      { path: "a/b.git", "wwwauth[]": "Basic" },
    ]) {
      expect((await helper("get", fields)).stdout, request(fields)).toBe(`username=ann\npassword=${ANN.password}\n`);
    }
    const hosts = [`${HOST}:8443`, `sub.${HOST}`, "other.example", "[::1]", `../${HOST}`, ""];
    for (const fields of [{ protocol: "http" }, { username: "bob" }, ...hosts.map((host) => ({ host }))]) {
      expect(await helper("get", fields), request(fields)).toMatchObject(SILENT);
    }
    await helper("store", { protocol: "http", username: "ann", password: "for http" });
    expect(await stored()).toMatchObject({ token: ANN.password });
    expect(await helper("capability")).toMatchObject(SILENT);
    expect((await call("git-credential-vault", ["get"], request().replaceAll("\n", "\r\n"))).stdout).toContain("ann");
  });

  test("a shared token is never copied or erased, even when it was rotated between get and store", async () => {
    await vault.write("secret", `${team}/git@${HOST}`, { token: "first" });
    const given = { username: "x-access-token", password: "first" };
    expect((await git("fill")).stdout).toBe(request(given));
    expect(await helper("store", given)).toMatchObject(SILENT);
    await vault.write("secret", `${team}/git@${HOST}`, { token: "second" });
    expect((await helper("store", given)).stderr).toMatch(/served from the shared.*nothing was stored/);
    expect(await stored()).toBeUndefined();
    expect(await helper("erase", { ...given, password: "second" })).toMatchObject(SILENT);
    expect((await git("fill", { username: "ann" })).stdout).toBe(request({ username: "ann", password: "second" }));
  });

  test("a provider's token is neither erased nor replaced", async () => {
    await putAsProvider(`${own}/git@${HOST}`, "minted");
    expect(await helper("erase", { username: "any", password: "minted" })).toMatchObject(SILENT);
    expect((await helper("store", ANN)).stderr).toContain("a provider manages");
    expect(await stored()).toEqual({ token: "minted" });
  });

  test("a failure is shown and stops git, but hosts outside --hosts need no Vault", async () => {
    const broken = { VAULT_TOKEN: "expired" };
    expect(await git("fill", {}, broken)).toMatchObject({
      status: 128,
      text: expect.stringMatching(/vault login.*told us to quit/),
    });
    await vault.write("secret", `${own}/git@${HOST}`, { token: "s3cret\nusername=other" });
    expect(await helper("get")).toMatchObject({ stdout: "quit=1\n", stderr: expect.stringContaining("line break") });
    await vault.write("secret", `${own}/git@${HOST}`, { password: "s3cret" });
    expect((await helper("get")).stderr).toContain('has no "token"');
    await home.helper(["install", "--hosts=other.example"]);
    for (const verb of ["get", "store", "erase"]) expect(await helper(verb, ANN, broken), verb).toMatchObject(SILENT);
  });

  test("many git processes send one rejected login between them", async () => {
    const proxy = await startProxy(vault.url);
    onTestFinished(proxy.stop);
    const { flags, env } = await vault.approle({ token_policies: [] });
    home.write(".gitconfig", `[credential]\nhelper = vault --address=${proxy.url} ${flags.join(" ")}\n`);
    for (const _ of Array(3)) {
      expect((await git("fill", {}, { ...env, VAULT_SECRET_ID: "wrong" })).stderr).toContain(
        "rejected the approle login",
      );
    }
    expect(proxy.log).toHaveLength(1);
  });

  test("the installed settings hold under TF_CLI_CONFIG_FILE", async () => {
    await helper("store", ANN);
    expect((await helper("get", {}, { TF_CLI_CONFIG_FILE: home.write("only.rc", "") })).stdout).toContain(ANN.password);
  });

  test("tofu init gets a module from Gitea, with a token that a provider put in the team's folder", async () => {
    const gitea = await startGitea();
    const { cert, key } = await authority.issue();
    const front = Bun.serve({
      hostname: "127.0.0.1",
      port: 0,
      tls: { cert, key },
      async fetch(incoming) {
        const { method, headers, url } = incoming;
        const body = method === "GET" ? undefined : await incoming.bytes();
        return fetch(url.replace(front.url.origin, gitea.url), {
          method,
          headers,
          body,
          proxy: false,
          decompress: false,
        });
      },
    });
    onTestFinished(() => Promise.all([front.stop(true), gitea.stop()]));
    const username = await gitea.addUser();
    await gitea.api("POST", `admin/users/${username}/repos`, { name: "net", private: true, auto_init: true });
    await gitea.api("POST", `repos/${username}/net/contents/main.tf`, { content: btoa('output "a" { value = 1 }') });
    const usesModule = `module "m" { source = "git::${front.url}${username}/net.git" }`;
    await expect(home.module("tofu", usesModule)).rejects.toThrow(/could not read Username/);

    const path = `${team}/git@${front.url.host}`;
    const token = { username, name: "modules", scopes: ["read:repository"], vault_kv: { path: `secret/${path}` } };
    const minting = await home.module("tofu", resourceBlock("sealed_gitea_token", token));
    Object.assign(minting.env, {
      GITEA_BASE_URL: gitea.url,
      GITEA_USERNAME: gitea.username,
      GITEA_PASSWORD: gitea.password,
    });
    await minting.apply();
    const module = await home.module("tofu", usesModule);
    expect(readdirSync(`${module.path}/.terraform/modules/m`)).toContain("main.tf");
    expect(await versionOf(`${own}/git@${front.url.host}`), "a personal copy").toBeUndefined();
    expect(home.leaks([(await vault.read("secret", path)).token])).toEqual([]);
  });
});

describe("docker-credential-vault", () => {
  const helper = (verb, input, env) => call("docker-credential-vault", [verb], input, env);
  const store = (ServerURL, Secret, Username = "ann") =>
    helper("store", JSON.stringify({ ServerURL, Username, Secret }));
  const NOT_FOUND = { status: 1, stdout: "credentials not found in native keychain\n" };

  test("stores, gets, lists and erases, however the server is spelt", async () => {
    expect(await helper("get", HOST)).toMatchObject(NOT_FOUND);
    expect(await store(`https://${HOST}`, "s3cret")).toMatchObject(SILENT);
    await store("https://index.docker.io/v1/", "hub", "<token>");
    expect(await vault.read("secret", `${own}/oci@${HOST}`)).toEqual({ username: "ann", token: "s3cret" });
    for (const ServerURL of [HOST, `https://${HOST}:443/v2/`]) {
      const { stdout } = await helper("get", `${ServerURL}\n`);
      expect(JSON.parse(stdout)).toEqual({ ServerURL, Username: "ann", Secret: "s3cret" });
    }
    for (const other of [`${HOST}:5000`, "[::1]:5000"]) expect(await helper("get", other)).toMatchObject(NOT_FOUND);
    expect(JSON.parse((await helper("list")).stdout)).toEqual({
      [HOST]: "ann",
      "https://index.docker.io/v1/": "<token>",
    });
    expect(await helper("erase", HOST)).toMatchObject(SILENT);
    expect(await helper("get", HOST)).toMatchObject(NOT_FOUND);
  });

  test("a shared token is served and not copied, and erase says that it remains", async () => {
    await putAsProvider(`${team}/oci@${HOST}`, "team's");
    expect(JSON.parse((await helper("get", HOST)).stdout)).toMatchObject({
      Username: "x-access-token",
      Secret: "team's",
    });
    expect(await store(HOST, "team's", "x-access-token")).toMatchObject(SILENT);
    expect(await versionOf(`${own}/oci@${HOST}`), "a personal copy").toBeUndefined();
    expect(await helper("erase", HOST)).toMatchObject({ status: 1, stdout: expect.stringContaining("still served") });
  });

  test.each([
    ["get", "", /not a host name/],
    ["store", '{"ServerURL": s3cret', /Nothing was stored/],
    ["s3cret", "", /One verb/],
  ])("%s with %j fails, and quotes nothing", async (verb, input, cause) => {
    const result = await helper(verb, input);
    expect(result).toMatchObject({ status: 1, stdout: expect.stringMatching(cause) });
    expect(result.text).not.toContain("s3cret");
  });

  test("tofu init gets a module from a real registry, and shows a failure of Vault", async () => {
    const registry = await startOciRegistry(authority);
    onTestFinished(registry.stop);
    const [, file, block] = /add this to ~\/(\S+):\n(oci_default_credentials.*?^})/ms.exec(printed);
    onTestFinished(() => rmSync(home.file(file)));
    home.write(file, block);
    const module = (await home.module("tofu", "")).set(`module "m" { source = "${registry.source}" }`);
    expect(await module.run("init")).toMatchObject({ status: 1 });
    await store(registry.host, registry.password, registry.username);
    expect((await module.start(["init"], { env: { VAULT_TOKEN: "expired" } }).done).text).toContain("vault login");
    await module.must("init");
    expect(readdirSync(`${module.path}/.terraform/modules/m`)).toContain("main.tf");
    expect(home.leaks([registry.password])).toEqual([]);
    expect((await (await home.module("terraform", "")).must("init")).stderr, "Terraform reads the same file").toBe("");
  });
});

describe("the links", () => {
  test("a program that has taken a link's place is left alone", async () => {
    rmSync(home.file("bin/git-credential-vault"));
    home.write("bin/git-credential-vault", "another program");
    onTestFinished(() => rmSync(home.file("bin/git-credential-vault")));
    for (const command of ["install", "uninstall"]) {
      expect((await home.helper([command])).status, command).toBe(0);
      expect(home.read("bin/git-credential-vault"), command).toBe("another program");
    }
  });

  test("are kept by a later install, and removed by uninstall", async () => {
    expect((await home.helper(["install"])).stdout).toMatch(/Kept +link +~\/bin\/git-credential-vault/);
    expect((await home.helper(["uninstall"])).stdout).toContain('"helper = vault" from ~/.gitconfig');
    expect(readdirSync(home.file("bin"))).toEqual([]);
  });

  test("are checked by doctor, as is git's configuration", async () => {
    const doctor = async (env) => (await home.helper(["doctor"], { env })).stdout;
    expect(await doctor()).toMatch(/✓ git-credential-vault.*✓ git .*✓ docker-credential-vault/s);
    expect(await doctor({ PATH: process.env.PATH })).toMatch(/! git-credential-vault .*not on PATH/);
    home.write(".gitconfig", "[credential]\nhelper = store --file x\nhelper = vault\n");
    expect(await doctor()).toMatch(/✗ git .*plain-text file/);
    home.write(".gitconfig", "");
    rmSync(home.file("bin/docker-credential-vault"));
    expect(await doctor()).toMatch(/! git .*✗ docker-credential-vault .*is missing/s);
  });

  test("need a folder that exists, and replace nothing of anyone else's", async () => {
    expect((await home.helper(["install", "--link=nowhere"])).stderr).toContain("--link names no folder");
    home.write("other/git-credential-vault", "theirs");
    expect((await home.helper(["install", "--link=other"])).stderr).toContain("did not write it");
    expect(readdirSync(home.file("other"))).toEqual(["git-credential-vault"]);
  });
});
