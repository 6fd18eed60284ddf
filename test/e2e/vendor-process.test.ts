// The vendor's child process under the real CLIs.
import { afterAll, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { tool } from "../../scripts/tools.ts";
import { FICKLE, startFickle } from "../support/fickle/cloud.ts";
import { CLIS, Home } from "../support/home.ts";
import { recipient } from "../support/keys.ts";
import { mustRun, run, unique, waitFor } from "../support/process.ts";
import { startVault } from "../support/vault.ts";

let vault;
let cloud;
let home;
let name;
beforeAll(async () => {
  [vault, cloud] = await Promise.all([startVault({ tls: false }), startFickle()]);
});
afterAll(() => Promise.all([vault.stop(), cloud.stop()]));
beforeEach(() => {
  home = new Home(vault.env).withProviders();
  cloud.install(home.file(".terraform.d/plugins"));
  cloud.calls.length = 0;
  name = unique("name");
});

const files = { "vendor_override.tf": `terraform {\nrequired_providers {\nfickle = { source = "${FICKLE}" }\n}\n}\n` };
const keys = (sink = `vault_kv = { path = "secret/${name}/\${count.index}" }`, count = 1) => `
  provider "sealed" { providers = { fickle = {} } }
  resource "sealed_resource" "test" {
    count     = ${count}
    type      = "fickle_key"
    arguments = { name = "${name}" }
    ${sink}
  }`;
const encrypted = `public_key = ${JSON.stringify(recipient().pem)}`;
const noChildIsLeft = () => waitFor("the child's end", () => cloud.runningChildren().length === 0, 30);

describe.each(CLIS)("with %s", (cli) => {
  test("the child's output reaches no log, and it is not told to keep one", async () => {
    home.env.TF_LOG_SDK_PROTO_DATA_DIR = home.file("tmp");
    const module = await home.module(cli, keys(), { files });
    cloud.misbehave("create", "the secret on stderr and stdout");
    await module.apply();
    expect(home.read(`${module.name}/trace.log`)).toMatch(/fickle provider: apply fickle_key: OK in \d+ ms/);
    expect(home.leaks(cloud.minted)).toEqual([]);
    expect(Object.keys(cloud.calls[0].env).filter((variable) => variable.startsWith("TF_LOG"))).toEqual([]);
    expect(cloud.runningChildren()).toEqual([]);
  });

  test("a new release of the vendor upgrades the stored state, and an older one is refused", async () => {
    const module = await home.module(cli, keys(), { files });
    await module.apply();
    const lock = home.read(`${module.name}/.terraform.lock.hcl`);
    cloud.install(home.file(".terraform.d/plugins"), "2.0.0");
    await module.must("init", "-upgrade");
    expect((await module.plan("-refresh=false")).status).toBe(0);
    expect((await module.apply()).text).toContain("0 added, 0 changed, 0 destroyed");
    expect(module.attributes("sealed_resource")).toMatchObject({
      vendor_schema_version: 1,
      attributes: { value: { url: `https://example.com/${name}` } },
    });
    module.write(".terraform.lock.hcl", lock);
    expect((await module.plan()).text).toContain("A newer release");
  });

  test.each([
    ["Ctrl-C", (child) => process.kill(-child.pid, "SIGINT")],
    ["a closed terminal", (child) => process.kill(-child.pid, "SIGHUP")],
    ["a cancelled job", (child) => process.kill(-child.pid, "SIGTERM")],
    ["a killed CLI", (child) => child.kill("SIGKILL")],
  ])("%s during a create leaves no child, and the key in state or destroyed", async (_, interrupt) => {
    const module = await home.module(cli, keys(encrypted), { files });
    module.write("terraform.tfstate", "");
    const { child, done } = module.start(["apply", "-auto-approve"]);
    cloud.misbehave("create", undefined, async () => {
      interrupt(child);
      await Promise.race([child.exited, Bun.sleep(500)]);
    });
    await done;
    await noChildIsLeft();
    const state = home.read(`${module.name}/terraform.tfstate`);
    expect(cloud.calls[0].operation).toBe("create");
    expect(cloud.live(name).filter((id) => !state.includes(id))).toEqual([]);
    expect(home.leaks(cloud.minted)).toEqual([]);
  });
});

test("a child that hangs does not outlive a provider that is killed", async () => {
  const module = await home.module("tofu", keys(), { files });
  const { done } = module.start(["apply", "-auto-approve"]);
  cloud.misbehave("create", "a hang", async () => {
    const { stdout } = await run(["ps", "-o", "ppid=", "-p", String(cloud.calls[0].pid)]);
    process.kill(Number(stdout), "SIGKILL");
  });
  expect((await done).status).toBe(1);
  await noChildIsLeft();
});

test("200 resources share one child", async () => {
  const module = await home.module("tofu", keys(encrypted, 200), { files, trace: false });
  await module.apply();
  expect(cloud.live(name)).toHaveLength(200);
  expect(new Set(cloud.calls.map(({ pid }) => pid)).size).toBe(1);
});

test("the vendor is found under Terragrunt, which runs a copy of the module", async () => {
  const module = await home.module("tofu", keys(), { files, trace: false });
  home.write("unit/terragrunt.hcl", `terraform { source = "${module.path}" }`);
  const env = { ...home.env, TG_TF_PATH: await tool("tofu"), TG_NON_INTERACTIVE: "true" };
  await mustRun([await tool("terragrunt"), "apply", "-auto-approve"], { cwd: home.file("unit"), env });
  expect(cloud.works((await vault.read("secret", `${name}/0`)).secret)).toBe(true);
});
