import { appendFileSync, cpSync, existsSync, readdirSync, readFileSync, rmSync, statSync, symlinkSync } from "node:fs";
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { version } from "../../package.json";
import { platformName } from "../../src/core/platform.ts";
import { startProxy } from "../support/fault-proxy.ts";
import { CLIS, Home, resourceBlock } from "../support/home.ts";
import { SAVED_FORMS } from "../support/keys.ts";
import { executable, HELPER, run, runInTerminal } from "../support/process.ts";
import { startRegistry } from "../support/registry.ts";
import { grants, startVault } from "../support/vault.ts";

const CONFIG = ".terraform.d/terraform-credentials-vault.tfrc";
const INSTALLED = ".terraform.d/plugins/terraform-credentials-vault";
const provider = (type, release = version) =>
  `.terraform.d/plugins/terraform.local/local/${type}/${release}/${platformName(process)}/terraform-provider-${type}_v${release}`;
const refusal = (cause) => ({ status: 1, stdout: "", stderr: expect.stringMatching(cause) });

let vault;
let registry;
let home;
let mount;
beforeAll(async () => {
  [vault, registry] = await Promise.all([startVault(), startRegistry()]);
});
afterAll(() => Promise.all([vault.stop(), registry.stop()]));
beforeEach(async () => {
  home = new Home({ ...vault.env, ...registry.env });
  mount = await vault.mount();
  return () => rmSync(home.path, { recursive: true });
});

const install = (...flags) => home.helper(["install", `--vault-path=${mount}/tf`, ...flags]);

async function logIn(cli) {
  const module = await home.module(cli, "");
  const result = await module.start(["login", registry.host], { input: "yes\n", env: { TF_INPUT: "1" } }).done;
  expect(result).toMatchObject({ status: 0 });
  return module;
}

describe("install", () => {
  test.each(CLIS)("makes %s log in to Vault, use the token, log out, and find the providers", async (cli) => {
    const folder = 'a "quoted" ${folder} \\ é';
    expect(await home.helper(["install", `--vault-path=${mount}/${folder}`])).toMatchObject({
      status: 0,
      stdout: expect.stringMatching(/helper.*keenauth.*sealed.*Next.*doctor/s),
    });
    // A shell that points elsewhere cannot divert the login.
    Object.assign(home.env, {
      VAULT_ADDR: "http://127.0.0.1:1",
      VAULT_AGENT_ADDR: "http://127.0.0.1:1",
      VAULT_NAMESPACE: "other",
    });
    const module = await logIn(cli);
    const stored = () => vault.read(mount, `${encodeURIComponent(folder)}/${registry.host}`);
    expect(await stored()).toEqual({ token: registry.token });
    await module
      .set(`module "m" { source = "${registry.source}" }\n${resourceBlock("keenauth_directory", { name: "x" })}`)
      .must("init");
    expect((await home.helper(["get", registry.host])).stdout).toContain(registry.token);
    await module.must("logout", registry.host);
    expect(await stored()).toBeUndefined();
    expect(home.leaks([registry.token, vault.token])).toEqual([]);
  });

  test("records its flags, can be repeated, and is undone by uninstall", async () => {
    const theirs = '# Written by another program.\r\nplugin_cache_dir = "$HOME/cache"\r\n';
    home.write(".terraformrc", theirs);
    cpSync(vault.caFile, home.file("ca.pem"));
    const before = readdirSync(home.path);
    await install("--hosts=a.example", "--ca-cert=ca.pem");
    const args = [
      `--address=${vault.url}`,
      `--ca-cert=${home.file("ca.pem")}`,
      "--hosts=a.example",
      "--namespace=",
      `--vault-path=${mount}/data/tf`,
    ];
    expect(home.read(CONFIG).match(/--[^"]+/g)).toEqual(args);
    const written = statSync(home.file(provider("sealed"))).ino;
    expect((await home.helper(["install"])).stdout).not.toContain("Wrote");
    await home.helper(["install", "--hosts=b.example"]);
    expect(home.read(CONFIG).match(/--[^"]+/g)).toEqual(args.with(2, "--hosts=b.example"));
    await install();
    expect(home.read(CONFIG)).not.toContain("--hosts");
    expect(statSync(home.file(provider("sealed"))).ino).toBe(written);

    await vault.write(mount, "tf/b.example", { token: "t" });
    expect((await home.helper(["uninstall"])).stdout).toContain("stay in Vault");
    expect(readdirSync(home.path)).toEqual(before);
    expect(home.read(".terraformrc")).toBe(theirs);
    expect(await vault.read(mount, "tf/b.example")).toEqual({ token: "t" });
    expect(await home.helper(["uninstall"])).toMatchObject({ status: 0, stdout: expect.stringContaining("Nothing") });
  });

  test.each(["VAULT_CACERT", "VAULT_CAPATH", "VAULT_CACERT_BYTES"])("records the CA that %s gives", async (name) => {
    const pem = await Bun.file(vault.caFile).text();
    const values = { VAULT_CACERT: "cas/ca.pem", VAULT_CAPATH: home.file("cas"), VAULT_CACERT_BYTES: pem };
    home.write("cas/ca.pem", pem);
    home.env.VAULT_CACERT = "";
    await home.helper(["install", `--vault-path=${mount}/tf`], { env: { [name]: values[name] } });
    expect(await home.helper(["get", "a.example"], { cwd: "/" })).toMatchObject({ status: 0, stdout: "{}\n" });
  });

  test("a recorded CA that has moved is traced to the installed flags, and can be changed", async () => {
    const ca = home.write("old.pem", await Bun.file(vault.caFile).text());
    await install(`--ca-cert=${ca}`);
    rmSync(ca);
    expect((await home.helper(["doctor"])).stdout).toMatch(/installed flags .*\.tfrc.*\n✗ settings .*--ca-cert/);
    expect(await home.helper(["install"])).toMatchObject(refusal(/--ca-cert=FILE/));
    await home.helper(["install", `--ca-cert=${vault.caFile}`]);
    expect(await home.helper(["get", "a.example"])).toMatchObject({ status: 0, stdout: "{}\n" });
  });

  test("names a configuration file that is a broken link", async () => {
    await install();
    symlinkSync("nowhere", home.file(".terraform.d/dotfiles.tfrc"));
    expect(await install()).toMatchObject(refusal(/dotfiles.tfrc is a link/));
    expect((await home.helper(["doctor"])).stdout).toMatch(/✗ configuration .*dotfiles.tfrc is a link/);
  });

  test("records shared folders, once Vault has confirmed them", async () => {
    expect(await install("--shared-paths=nowhere/team")).toMatchObject(refusal(/no mount at nowhere/));
    await install(`--shared-paths=${mount}/team, secret/all`);
    expect(home.read(CONFIG)).toContain(`"--shared-paths=${mount}/data/team,secret/data/all"`);
    await home.helper(["install", "--shared-paths="]);
    expect(home.read(CONFIG)).not.toContain("--shared-paths");
  });

  test("--offline asks Vault nothing, and refuses what it cannot check", async () => {
    const proxy = await startProxy(vault.url);
    onTestFinished(proxy.stop);
    const offline = (...flags) => home.helper(["install", "--offline", ...flags]);
    const [address, path] = [`--address=${proxy.url}`, `--vault-path=${mount}/data/tf`];
    expect(await offline(path)).toMatchObject(refusal(/needs --address/));
    expect(await offline(address, `--vault-path=${mount}/tf`)).toMatchObject(refusal(/MOUNT\/data\/FOLDER/));
    expect(await offline(address, path, "--shared-paths=secret/team")).toMatchObject(refusal(/MOUNT\/data\/FOLDER/));
    expect(await offline(address, path, "--auth=jtw")).toMatchObject(refusal(/no login method/));
    expect(await offline(address, path, "--auth=kubernetes")).toMatchObject(refusal(/needs a role/));
    for (const flag of ["--role=ci", "--auth-mount=ci", "--jwt-file=/run/jwt"]) {
      expect(await offline(address, path, flag), flag).toMatchObject(refusal(/Add --auth/));
    }
    expect(await offline(address, path, "--auth=jwt", "--jwt-file=later")).toMatchObject(refusal(/absolute path/));
    const later = [`--ca-cert=${home.file("later.pem")}`, `--jwt-file=${home.file("later.jwt")}`];
    expect(await offline(address, path, "--auth=jwt", ...later)).toMatchObject({ status: 0 });
    expect(home.read(CONFIG).match(/--[^"]+/g)).toEqual(expect.arrayContaining([address, path, ...later]));
    expect(proxy.connections).toBe(0);
  });

  test.each(CLIS)(
    "under TF_CLI_CONFIG_FILE, copies the executables and prints the block that %s needs",
    async (cli) => {
      home.env.TF_CLI_CONFIG_FILE = home.write("only.rc", "");
      const first = await install();
      expect(first).toMatchObject({ status: 0, stdout: expect.stringContaining("TF_CLI_CONFIG_FILE") });
      home.write("only.rc", /^credentials_helper.*^}/ms.exec(first.stdout)[0]);
      await vault.write(mount, `tf/${registry.host}`, { token: registry.token });
      await home.module(cli, `module "m" { source = "${registry.source}" }`);
      expect(await install()).toMatchObject({ status: 0, stdout: expect.not.stringContaining("credentials_helper") });
      expect((await install("--hosts=a.example")).stdout, "a change to the block").toContain('"--hosts=a.example"');
      expect(home.files()).not.toContain(CONFIG);
    },
  );

  test("keeps a template, and other people's files in its folders", async () => {
    const path = `${mount}/data/{{identity.entity.id}}`;
    home.env.VAULT_TOKEN = (await vault.person([await vault.policy(grants({ [`${path}/*`]: ["read"] }))])).token;
    await home.helper(["install", `--vault-path=${mount}/{{identity.entity.id}}`]);
    expect(home.read(CONFIG)).toContain(`"--vault-path=${path}"`);
    home.write(".terraform.d/plugins/other", "");
    await home.helper(["uninstall"]);
    expect(home.files()).toEqual([".terraform.d/plugins/other"]);
  });

  test("an upgrade keeps older provider versions, and never changes a version's bytes", async () => {
    await install();
    const next = home.write("next/terraform-credentials-vault", "", 0o755);
    cpSync(HELPER, next);
    appendFileSync(next, "\0");
    home.write("next/terraform-provider-sealed_v9.0.0", "newer");
    expect((await run([next, "install"], { env: home.env })).status).toBe(0);
    expect(home.read(provider("sealed", "9.0.0"))).toBe("newer");
    expect(home.files()).toContain(provider("sealed"));
    expect(statSync(home.file(INSTALLED)).size).toBe(statSync(next).size);
    home.write("next/terraform-provider-sealed", "rebuilt");
    expect(await run([next, "install"], { env: home.env })).toMatchObject(refusal(/other bytes.*lock files/));
    expect(statSync(home.file(provider("sealed"))).size).toBe(statSync(executable("terraform-provider-sealed")).size);
  });

  test.each([
    ...Object.entries(SAVED_FORMS).map(([form, save]) => [
      `another helper in a file with ${form}`,
      () => home.write(".tofurc", save('credentials_helper "other" {\n}\n')),
      /helper "other"/,
    ]),
    [
      "another helper in JSON",
      () => home.write(".terraform.d/x.tfrc.json", '{"credentials_helper":{"vault":{}}}'),
      /x\.tfrc\.json already/,
    ],
    [
      "another helper in TF_CLI_CONFIG_FILE",
      () => Object.assign(home.env, { TF_CLI_CONFIG_FILE: home.write("only.rc", 'credentials_helper "other" {}') }),
      /only\.rc already configures/,
    ],
    ["a helper that would outrank it", () => home.write(`${INSTALLED}_v0.0.3`, ""), /_v0\.0\.3.*Remove it/],
    ["another program of its name", () => home.write(INSTALLED, "theirs"), /did not write it/],
    ["a path that Vault cannot verify", () => vault.api("DELETE", `sys/mounts/${mount}`), /no mount/],
    [
      "an XDG user without XDG_DATA_HOME",
      () => {
        home.env.XDG_CONFIG_HOME = home.file("xdg");
        home.write("xdg/opentofu/my.tfrc", "");
      },
      /would hide.*XDG_DATA_HOME/,
    ],
  ])("stops with advice, and writes nothing, for %s", async (_, arrange, cause) => {
    await arrange();
    const before = readdirSync(home.path, { recursive: true });
    expect(await install()).toMatchObject(refusal(cause));
    expect(readdirSync(home.path, { recursive: true })).toEqual(before);
  });

  test("an XDG user's configuration stays in sight", async () => {
    Object.assign(home.env, { XDG_CONFIG_HOME: home.file("config"), XDG_DATA_HOME: home.file("data") });
    home.write("config/opentofu/credentials.tfrc.json", '{"credentials":{"a.example":{"token":"t"}}}');
    expect((await install()).stdout).toContain("Terraform is not set up");
    expect((await home.helper(["import"])).stdout).toContain("Moved 1 of 1");
    const module = await logIn("tofu");
    await module.set(resourceBlock("keenauth_directory", { name: "x" })).must("init");
    expect(await vault.read(mount, `tf/${registry.host}`)).toEqual({ token: registry.token });
    expect(existsSync(home.file(".terraform.d")), "~/.terraform.d exists").toBe(false);
  });
});

describe("doctor", () => {
  beforeEach(async () => {
    home.withProviders().withHelper([`--vault-path=${mount}/data/tf`, `--address=${vault.url}`, "--namespace="]);
  });
  async function doctor(options) {
    const { status, stdout } = await home.helper(["doctor", "--json"], options);
    const { ok, checks } = JSON.parse(stdout);
    expect(status).toBe(ok ? 0 : 1);
    expect(stdout).not.toMatch(new RegExp(`s3cret|${home.env.VAULT_TOKEN}`));
    return checks;
  }

  test("passes a sound set-up, names each source, and writes nothing", async () => {
    home.env.VAULT_TOKEN = await vault.tokenFor((await home.helper(["policy"])).stdout, { ttl: "3h10m" });
    home.env.VAULT_HEADERS = '{"X-Key":"s3cret"}';
    const files = home.files();
    const checks = await doctor();
    expect(checks.filter(({ status }) => !["ok", "info"].includes(status))).toEqual([]);
    expect(Object.fromEntries(checks.map(({ check, detail }) => [check, detail]))).toMatchObject({
      "OpenTofu reads": "~/.terraformrc",
      address: `${vault.url}  (~/.terraformrc)`,
      CA: `${vault.caFile}  (VAULT_CACERT)`,
      token: expect.stringContaining("from VAULT_TOKEN expires in 3 h"),
      mount: `${mount}/ is KV v2.`,
      forget: expect.any(String),
    });
    expect(home.files()).toEqual(files);
    expect(await vault.request("GET", `${mount}/metadata?list=true`)).toMatchObject({ status: 404 });
  });

  const set = (env) => () => Object.assign(home.env, env);
  test.each([
    ["OpenTofu helper", () => rmSync(home.file(INSTALLED)), /missing.*install/],
    ["OpenTofu helper", () => home.write(".tofurc", ""), /No credentials_helper.*install/],
    ["Terraform helper", () => home.write(".terraform.d/a.tfrc", 'credentials_helper "b" {}'), /Both.*Remove/],
    ["configuration", () => home.write(".terraform.d/a.tfrc", '\ntoken = "s3cret'), /line 2.*Correct/],
    ["token variables", set({ TF_TOKEN_a_example: "s3cret" }), /TF_TOKEN_a_example.*Unset/],
    [
      "plain-text tokens",
      () => appendFileSync(home.file(".terraformrc"), 'credentials "a.example" { token = "s3cret" }'),
      /a\.example.*import`, then delete the block/,
    ],
    [
      "plain-text tokens",
      () => home.write(".terraform.d/credentials.tfrc.json", '{"credentials":{"a.example":{"token":"s3cret"}}}'),
      /a\.example.*import/,
    ],
    [
      "providers",
      () => appendFileSync(home.file(".terraformrc"), "provider_installation {\n direct {}\n}"),
      /hides our providers.*filesystem_mirror/,
    ],
    [
      "other secrets",
      () =>
        appendFileSync(
          home.file(".terraformrc"),
          'oci_credentials "r.example" {\nusername = "a"\npassword = "s3cret"\n}',
        ),
      /r\.example.*docker-credential-vault/,
    ],
    ["connection", set({ VAULT_CACERT: "" }), /not trusted.*VAULT_CACERT/],
    ["TLS", set({ VAULT_SKIP_VERIFY: "1" }), /VAULT_SKIP_VERIFY/],
    ["token", set({ VAULT_TOKEN: "s3cret-expired" }), /vault login/],
    [
      "mount",
      () => vault.api("DELETE", `sys/mounts/${mount}`).then(() => vault.mount({ path: mount, version: 1 })),
      /KV v1/,
    ],
    [
      "forget",
      async () =>
        set({ VAULT_TOKEN: await vault.tokenFor(grants({ [`${mount}/data/*`]: ["create", "read", "update"] })) })(),
      /"delete" on.*policy/,
    ],
  ])("fails the check of %s, with a cure (%#)", async (name, arrange, words) => {
    await arrange();
    const failures = (await doctor()).filter(({ status }) => status === "failure");
    expect(failures.map(({ check, detail, cure }) => `${check}: ${detail} ${cure}`)).toContainEqual(
      expect.stringMatching(new RegExp(`^${name}: .*${words.source}`)),
    );
  });

  const inFile = (fields) => async () => {
    const token = await vault.tokenFor((await home.helper(["policy"])).stdout, fields);
    home.write(".vault-token", token);
    return { env: { VAULT_TOKEN: "" } };
  };
  test.each([
    ["environment", set({ VAULT_ADDR: "https://other.example" }), /VAULT_ADDR names another/],
    ["environment", set({ VAULT_NAMESPACE: "other" }), /VAULT_NAMESPACE names another/],
    ["token file", () => home.write(".vault-token", "s3cret"), /plain text.*does not use it/],
    [
      "other secrets",
      () => home.write(".git-credentials", "https://ann:s3cret@git.example\n"),
      /git\.example.*credential.helper/,
    ],
    [
      "other secrets",
      () => home.write(".terraform.d/credentials.tfrc.json.bak", 'credentials "a.example" { token = "s3cret" }'),
      /\.bak.*Delete/,
    ],
    ["other secrets", () => home.write(".docker/config.json", '{"auths": '), /could not be searched/],
    ["token", inFile({ ttl: "25h" }), /\.vault-token expires in 2\d h.*plain text.*token_helper/],
    [
      "OpenTofu helper",
      () => {
        const bytes = readFileSync(HELPER);
        bytes[bytes.length >> 1] ^= 1;
        rmSync(home.file(INSTALLED));
        home.write(INSTALLED, bytes, 0o755);
      },
      /another program or version.*install/,
    ],
  ])("warns in the check of %s, and does not fail (%#)", async (name, arrange, words) => {
    const { env } = (await arrange()) ?? {};
    const checks = await doctor({ env });
    expect(checks.filter(({ status }) => status === "failure")).toEqual([]);
    const { status, detail, cure } = checks.find(({ check }) => check === name);
    expect(`${status}: ${detail} ${cure}`).toMatch(new RegExp(`^warning: .*${words.source}`));
  });

  test("does not warn of a ~/.vault-token that lasts a working day", async () => {
    const checks = await doctor(await inFile({ ttl: "10h" })());
    expect(checks).toContainEqual(expect.objectContaining({ check: "token", status: "ok" }));
  });

  test("asks nothing more of a job that may only read, with a login or with a token", async () => {
    const readOnly = (await home.helper(["policy", "--for=read-only"])).stdout;
    const login = await vault.approle({ token_policies: [await vault.policy(readOnly)] });
    for (const { flags = [], env } of [login, { env: { VAULT_TOKEN: await vault.tokenFor(readOnly) } }]) {
      const { stdout } = await home.helper(["doctor", ...flags], { env });
      expect(stdout).toMatch(/read-only.*Every check passed/s);
      expect(stdout).not.toContain("→");
    }
  });

  test("checks each shared folder", async () => {
    const flags = [`--shared-paths=${mount}/team,${mount}/other`];
    const policy = (await home.helper(["policy", `--shared-paths=${mount}/team`])).stdout;
    expect(
      await home.helper(["doctor", ...flags], { env: { VAULT_TOKEN: await vault.tokenFor(policy) } }),
    ).toMatchObject({
      status: 1,
      stdout: expect.stringMatching(/✓ shared folder .*team.*\n✗ shared folder .*denied.*other/),
    });
  });

  test("names the files that the CLIs really read", async () => {
    home.write("repository/.terraformrc", "");
    expect(await doctor({ cwd: home.file("repository") })).toContainEqual(
      expect.objectContaining({ status: "warning", detail: "No CLI reads ~/repository/.terraformrc." }),
    );
    const checks = await doctor({ env: { TF_CLI_CONFIG_FILE: home.file("repository/.terraformrc") } });
    expect(checks).toContainEqual(
      expect.objectContaining({ check: "Terraform reads", detail: "~/repository/.terraformrc" }),
    );
    expect(checks).toContainEqual(expect.objectContaining({ check: "Terraform helper", status: "failure" }));
  });

  test("has colour only on a terminal, and not under NO_COLOR", async () => {
    const onTerminal = async (env) =>
      (await runInTerminal([HELPER, "doctor"], { env: { ...home.env, ...env } })).screen;
    expect(await onTerminal()).toContain("\x1b[32m");
    expect(await onTerminal({ NO_COLOR: "1" })).not.toMatch(/\[\d+m/);
    expect((await home.helper(["doctor"])).stdout).not.toContain("\x1b");
  });
});
