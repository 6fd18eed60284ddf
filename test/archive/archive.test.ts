// A user's whole path through one release archive, in order. docs/releases.md says how to run it.
import { existsSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import { unzipSync } from "fflate";
import { afterAll, beforeAll, expect, test } from "vitest";
import { version } from "../../package.json";
import { tool, VERSIONS } from "../../scripts/tools.ts";
import { shellWord } from "../../src/core/text.ts";
import { Home, hcl, Module, requireVendors, resourceBlock } from "../support/home.ts";
import { recipient } from "../support/keys.ts";
import { mustRun, run } from "../support/process.ts";
import { startVault } from "../support/vault.ts";

const HELPER = "terraform-credentials-vault";
const HOST = "app.terraform.io";
const { ARCHIVE, LAUNCHER = "" } = process.env;
if (!ARCHIVE) throw new Error(`Set ARCHIVE to a release's ${HELPER}_VERSION_PLATFORM.zip.`);
const launcher = LAUNCHER.split(" ").filter(Boolean);
const platform = /_([a-z]+_[a-z0-9]+)(?:_musl)?\.zip$/.exec(ARCHIVE)[1];
const windows = platform.startsWith("windows");
const suffix = windows ? ".exe" : "";

const key = recipient();
let vault, home;

beforeAll(async () => {
  vault = await startVault();
  await vault.enableAuth("approle", "approle");
  await vault.api("POST", "auth/approle/role/app", {});
  home = new Home(vault.env);
  mkdirSync(home.file("bin"));
  if (process.platform === "win32") {
    const { SystemRoot, PATHEXT } = process.env;
    const folders = { USERPROFILE: home.path, APPDATA: home.file("AppData/Roaming"), TEMP: home.file("tmp") };
    Object.assign(home.env, { SystemRoot, PATHEXT, ...folders });
    mkdirSync(folders.APPDATA, { recursive: true });
  }
  const zip = await Bun.file(resolve(process.env.INIT_CWD ?? ".", ARCHIVE)).bytes();
  for (const [name, bytes] of Object.entries(unzipSync(zip))) home.write(`unpacked/${name}`, bytes, 0o755);
});
afterAll(async () => {
  await vault?.stop();
  if (home) rmSync(home.path, { recursive: true, force: true, maxRetries: 5 });
});

/** A file that `install` wrote. Its folder depends on the platform, and on the launcher's idea of a home. */
function installed(name) {
  const [path] = new Bun.Glob(`**/{.terraform.d,terraform.d}/**/${name}`).scanSync({ cwd: home.path, dot: true });
  return path && home.file(path);
}

const launch = (program, args, input) => run([...launcher, program, ...args], { cwd: home.path, env: home.env, input });
const helper = (args, input) => launch(installed(HELPER + suffix), args, input);

/** The output of a command that must succeed. */
async function output(running) {
  const { status, stdout, text } = await running;
  expect(status, text).toBe(0);
  return stdout.trim();
}

test("install copies the helper and both providers", async () => {
  await output(launch(home.file(`unpacked/${HELPER}${suffix}`), ["install", "--vault-path=secret/tf", "--link=bin"]));
  expect(await output(helper(["--version"]))).toContain(version);
  for (const type of ["keenauth", "sealed"]) {
    expect(installed(`${platform}/terraform-provider-${type}_v${version}${suffix}`), type).toBeDefined();
  }
});

test("store, get and forget", async () => {
  await output(helper(["store", HOST], '{"token":"stored-é"}'));
  expect(await vault.read("secret", `tf/${HOST}`)).toEqual({ token: "stored-é" });
  expect(await output(helper(["get", HOST]))).toBe('{"token":"stored-é"}');
  await output(helper(["forget", HOST]));
  expect(await output(helper(["get", HOST]))).toBe("{}");
});

test("scan finds a plain-text token, import moves it, and doctor then passes", async () => {
  const token = `a1B2c3D4e5F6g7.atlasv1.${"h8J9k0".repeat(11)}`;
  const file = join(dirname(installed(`${HELPER}.tfrc`)), "credentials.tfrc.json");
  await Bun.write(file, JSON.stringify({ credentials: { [HOST]: { token } } }));
  const found = await helper(["scan", "--home", "--json"]);
  expect(found.status, found.text).toBe(2);
  expect(JSON.parse(found.stdout).findings[0].file).toContain("credentials.tfrc.json");
  await output(helper(["import"]));
  expect(await vault.read("secret", `tf/${HOST}`)).toEqual({ token });
  await output(helper(["scan", "--home"]));
  await output(helper(["doctor"]));
});

test("scan finds a secret in the current folder's state", async () => {
  const resource = {
    mode: "managed",
    type: "random_password",
    name: "db",
    instances: [{ attributes: { result: "hunter2-hunter2" } }],
  };
  const state = home.write(
    "module/terraform.tfstate",
    JSON.stringify({ version: 4, serial: 1, resources: [resource] }),
  );
  const found = await run([...launcher, installed(HELPER + suffix), "scan"], { cwd: dirname(state), env: home.env });
  expect(found).toMatchObject({ status: 2, stdout: expect.stringContaining("random_password.db") });
});

test("exec hands over the token and passes on the status", async () => {
  await vault.write("secret", `tf/${HOST}`, { token: "handed-over" });
  const command = windows
    ? ["cmd", "/c", "echo %TF_TOKEN_app_terraform_io%& exit 7"]
    : ["sh", "-c", "echo $TF_TOKEN_app_terraform_io; exit 7"];
  expect(await helper(["exec", "--", ...command])).toMatchObject({
    status: 7,
    stdout: expect.stringMatching(/^handed-over\s*$/),
  });
});

test("the git and OCI names", async () => {
  const git = (verb, more = "") =>
    output(launch(home.file(`bin/git-credential-vault${suffix}`), [verb], `protocol=https\nhost=git.test\n${more}\n`));
  await git("store", "username=ann\npassword=for-git\n");
  expect(await git("get")).toContain("password=for-git");

  const oci = (verb, input) => output(launch(home.file(`bin/docker-credential-vault${suffix}`), [verb], input));
  await oci("store", JSON.stringify({ ServerURL: "oci.test", Username: "ann", Secret: "for-oci" }));
  expect(JSON.parse(await oci("get", "oci.test"))).toMatchObject({ Username: "ann", Secret: "for-oci" });
});

const copyTo = (path, from) => home.write(path, readFileSync(from), 0o755);

/**
 * A module for OpenTofu, with hashicorp/random beside the installed providers. If OpenTofu is built for another
 * platform than the archive, a mirror offers it the installed `sealed` provider as one of its own.
 */
async function openModule() {
  const opened = new Module(home, await tool("tofu"), { trace: false });
  const own = JSON.parse((await mustRun([opened.program, "version", "-json"], { env: home.env })).stdout).platform;
  const native = own === platform && launcher.length === 0;
  const plugins = native ? relative(home.path, dirname(installed(HELPER + suffix))) : "mirror";
  const random = await tool("terraform-provider-random");
  const vendorFolder = `registry.opentofu.org/hashicorp/random/${VERSIONS["terraform-provider-random"]}/${own}`;
  copyTo(join(plugins, vendorFolder, basename(random)), random);
  if (native) return opened;

  const provider = installed(`${platform}/terraform-provider-sealed_v${version}${suffix}`);
  const folder = `mirror/terraform.local/local/sealed/${version}/${own}`;
  if (launcher.length > 0) {
    const script = `#!/bin/sh\nexec ${[...launcher, provider].map(shellWord).join(" ")}\n`;
    home.write(`${folder}/terraform-provider-sealed_v${version}`, script, 0o755);
  } else {
    copyTo(`${folder}/${basename(provider)}`, provider);
  }
  const mirror = `provider_installation {\n  filesystem_mirror {\n    path = ${hcl(home.file("mirror"))}\n  }\n}\n`;
  opened.env.TF_CLI_CONFIG_FILE = home.write("mirror.tfrc", mirror);
  return opened;
}

const reveal = (ciphertext) => output(helper(["reveal", `--key=${key.keyFile}`], ciphertext));

test("a secret id is made, kept, revealed and revoked", async () => {
  const module = await openModule();
  module.set(resourceBlock("sealed_approle_secret_id", { role_name: "app", public_key: key.pem }));
  await module.must("init");
  await module.apply();
  expect((await module.plan()).status, "a second plan").toBe(0);
  const secret_id = await reveal(module.attributes("sealed_approle_secret_id").encrypted_token);
  const lookUp = async () =>
    (await vault.request("POST", "auth/approle/role/app/secret-id/lookup", { secret_id })).data;
  expect(await lookUp()).toBeDefined();
  await module.destroy();
  expect(await lookUp()).toBeUndefined();
});

test("a vendor's password is made, kept out of state, revealed and destroyed", async () => {
  const module = await openModule();
  module.write("vendors_override.tf", requireVendors("random"));
  const args = { type: "random_password", arguments: { length: 24, special: false }, public_key: key.pem };
  await module.set(resourceBlock("sealed_resource", args)).must("init");
  await module.apply();
  expect((await module.plan()).status, "a second plan").toBe(0);
  const { result } = JSON.parse(await reveal(module.attributes("sealed_resource").encrypted_token));
  expect(result).toMatch(/^\w{24}$/);
  expect(JSON.stringify(module.state())).not.toContain(result);
  await module.destroy();
  expect(module.state().resources).toEqual([]);
});

test("uninstall, run from the installed copy, leaves nothing that the CLIs would use", async () => {
  await output(helper(["uninstall"]));
  for (const name of [HELPER + suffix, `${HELPER}.tfrc`, "terraform-provider-sealed*"]) {
    expect(installed(name), name).toBeUndefined();
  }
  expect(existsSync(home.file(`bin/git-credential-vault${suffix}`)), "the git name").toBe(false);
});
