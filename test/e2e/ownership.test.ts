// Servers and owners through the real CLIs, whose order of calls the contract tests only imitate.
import { afterAll, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { CLIS, CREATE_FIRST, Home, resourceBlock } from "../support/home.ts";
import { issuer, revokeCommandIn, runRevokeCommand } from "../support/issuers.ts";
import { run, unique, waitFor } from "../support/process.ts";
import { startVault } from "../support/vault.ts";
import { startRig } from "../support/workspace.ts";

const TYPE = "sealed_approle_secret_id";
const KV_WRITE = /^POST \/v1\/secret\/data\//;

let vault;
let otherVault;
let rig;
let home;
let role;
let key;
beforeAll(async () => {
  [vault, otherVault] = await Promise.all([startVault({ tls: false }), startVault({ tls: false })]);
  rig = await startRig(issuer(TYPE), vault);
  await otherVault.enableAuth("approle", "approle");
});
afterAll(() => Promise.all([rig.stop(), vault.stop(), otherVault.stop()]));
beforeEach(async () => {
  await rig.reset();
  home = new Home(rig.env).withProviders();
  role = await rig.service.newArgs();
  key = unique("t");
});

const secretId = (more = {}, extra = CREATE_FIRST) =>
  resourceBlock(TYPE, { ...role, vault_kv: { path: `secret/${key}` }, ...more }, extra);
const live = () => rig.service.live(role);

describe.each(CLIS)("with %s", (cli) => {
  test("another Vault is an error that names both, and the same one under another address works", async () => {
    const module = await home.module(cli, secretId());
    await module.apply();
    const before = await live();
    await otherVault.api("POST", `auth/approle/role/${role.role_name}`, {});
    const commands = [["destroy"], ["apply"], ["apply", `-replace=${TYPE}.test`]];
    for (const args of commands.flatMap((words) => [words, [...words, "-refresh=false"]])) {
      const { status, text } = await module.start([...args, "-auto-approve"], { env: otherVault.env }).done;
      expect(status, args.join(" ")).toBe(1);
      expect(text, args.join(" ")).toMatch(new RegExp(`${rig.vaultProxy.url}.*${otherVault.url}`));
    }
    expect([module.attributes(TYPE).id]).toEqual(before);
    expect((await otherVault.request("GET", `auth/approle/role/${role.role_name}/secret-id?list=true`)).status).toBe(
      404,
    );

    home.env.VAULT_ADDR = vault.url;
    expect((await module.apply(`-replace=${TYPE}.test`)).text.match(/Warning.*/)?.[0]).toBeUndefined();
    await module.destroy();
    expect(await live()).toEqual([]);
  });

  test("two resources on one path are refused, however it is spelt", async () => {
    const both = `resource "${TYPE}" "each" {
      for_each  = { a = "secret/${key}", b = "secret/data/${key}" }
      role_name = "${role.role_name}"
      vault_kv  = { path = each.value, field = each.key }
    }`;
    const module = await home.module(cli, both);
    const refusal = { status: 1, text: expect.stringContaining("Two resources use") };
    expect(await module.run("apply", "-auto-approve")).toMatchObject(refusal);
    expect(await live()).toEqual([]);
    await module.must("destroy", "-auto-approve", "-refresh=false");

    await module.set(secretId()).apply();
    expect(await module.set(secretId() + secretId().replace('"test"', '"later"')).plan()).toMatchObject(refusal);
  });

  test("a path changes parent at once when destroyed first, and otherwise after its owner is named", async () => {
    const module = await home.module(cli, secretId({}, ""));
    await module.apply();
    role = await rig.service.newArgs();
    await module.set(secretId({}, "")).apply();

    const [third, owned] = [await rig.service.newArgs(), { vault_kv: { path: `secret/${key}`, owner: "billing" } }];
    const refused = await module.set(secretId(third)).run("apply", "-auto-approve");
    expect(refused).toMatchObject({ status: 1, text: expect.stringMatching(/belongs to.*vault_kv.owner alone/) });
    expect((await module.set(secretId(owned)).apply()).text).toContain("0 added, 1 changed, 0 destroyed");
    await module.set(secretId({ ...third, ...owned })).apply();
    expect(await rig.service.works((await vault.read("secret", key)).token, third)).toBe(true);
    expect(await live()).toEqual([]);
  });

  test("a typed null, a map and a partly known string are taken as objects' values", async () => {
    const module = await home.module(
      cli,
      `variable "wrap" {
        type    = object({ ttl = string })
        default = null
      }
      resource "terraform_data" "late" { input = "x" }
      resource "${TYPE}" "test" {
        role_name  = "${role.role_name}"
        vault_wrap = var.wrap
        vault_kv   = { path = "secret/${key}", owner = null, extra = tomap({ role_id = "id-\${terraform_data.late.output}" }) }
      }`,
    );
    await module.apply();
    expect(await vault.read("secret", key)).toMatchObject({ role_id: "id-x" });
    expect((await module.plan()).status).toBe(0);
  });

  test.each(["SIGKILL", "SIGHUP"])(
    "%s in a rotation empties no path, and each token that it left is named",
    async (signal) => {
      const COUNT = 30;
      const many = (round) => `resource "${TYPE}" "many" {
      count     = ${COUNT}
      role_name = "${role.role_name}"
      metadata  = { round = "${round}" }
      vault_kv  = { path = "secret/${key}/\${count.index}" }
      ${CREATE_FIRST}
    }`;
      const module = await home.module(cli, many(1), { trace: false });
      await module.apply();
      const backup = module.state();
      const { child, done } = module.set(many(2)).start(["apply", "-auto-approve"]);
      let writes = 0;
      rig.vaultProxy.failWhen(KV_WRITE, (call) => {
        // A closed terminal signals the whole group, and a kill only the CLI.
        if (++writes === 15) process.kill(signal === "SIGHUP" ? -child.pid : child.pid, signal);
        return call.pass();
      });
      await done;
      await waitFor(
        "the provider's end",
        async () => (await run(["pgrep", "-g", String(child.pid), "-r", "RSD"])).status === 1,
      );
      await rig.heal();
      // The CLIs rewrite local state in place, so a kill can cut it off. A person would then restore the backup.
      await Promise.try(() => module.state()).catch(() => module.write("terraform.tfstate", JSON.stringify(backup)));

      for (let n = 0; n < COUNT; n++) {
        expect(await rig.service.works((await vault.read("secret", `${key}/${n}`))?.token, role), `path ${n}`).toBe(
          true,
        );
      }
      await module.apply();
      const held = module.instances(TYPE).map(({ attributes }) => attributes.id);
      const strays = (await live()).filter((id) => !held.includes(id));
      expect(strays.length).toBeGreaterThan(0);
      const { stdout } = await module.plan();
      const commands = strays.map((id) => revokeCommandIn(stdout, id));
      expect(commands).not.toContain(undefined);
      await runRevokeCommand(`${commands.join(" &\n")} &\nwait`, rig.env);
      expect(await module.plan()).toMatchObject({ status: 0, text: expect.not.stringContaining("Warning") });
      await module.destroy();
      expect(await live()).toEqual([]);
    },
  );
});
