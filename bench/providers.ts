import { statSync } from "node:fs";
import { tool } from "../scripts/tools.ts";
import { Home, hcl } from "../test/support/home.ts";
import { recipient } from "../test/support/keys.ts";
import { executable, run, unique } from "../test/support/process.ts";
import { compare, dropFromCache, megabytes, row, timed } from "./measure.ts";

const key = hcl(recipient(3072).pem);
const SINKS = {
  encrypted: `public_key = ${key}`,
  wrapped: `public_key = ${key}\nvault_wrap = {}`,
  KV: 'vault_kv = { path = "secret/ROLE/${count.index}" }',
};

/** A module of AppRole secret ids, with timed commands that check Vault's own count of them. */
async function secretIds(vault, env, count, sink) {
  const role = unique("role");
  await vault.request("POST", "sys/auth/approle", { type: "approle" });
  await vault.api("POST", `auth/approle/role/${role}`, {});
  const home = await new Home(env).withProviders().withVendors("vault");
  const type = sink ? "sealed_approle_secret_id" : "vault_approle_auth_backend_role_secret_id";
  const text = `resource "${type}" "ids" {\ncount = ${count}\nrole_name = "${role}"\n${sink?.replace("ROLE", role) ?? ""}\n}`;
  const module = await home.module("tofu", text, { trace: false });
  const command = (args, expected) => async () => {
    const check = async () =>
      ((await vault.request("GET", `auth/approle/role/${role}/secret-id?list=true`)).data?.keys.length ?? 0) ===
      expected;
    // The CLI's own memory is not the provider's.
    return { ...(await timed([module.program, ...args], { cwd: module.path, env: home.env }, check)), bytes: 0 };
  };
  const [apply, destroy] = [command(["apply", "-auto-approve"], count), command(["destroy", "-auto-approve"], 0)];
  return { module, apply, destroy, plan: command(["plan", "-detailed-exitcode"], count) };
}

/** The most memory that a provider holds during a plan. It is sampled in a run of its own, which is not timed. */
export async function providerMemory({ module }, program = /./) {
  const { child, done } = module.start(["plan"]);
  let kilobytes = 0;
  while (child.exitCode === null) {
    const { stdout } = await run(["ps", "-A", "-o", "ppid=,rss=,args="]);
    const lines = stdout.split("\n").map((line) => line.trim().split(/\s+/));
    const providers = lines.filter(([parent, , path]) => Number(parent) === child.pid && program.test(path));
    kilobytes = Math.max(kilobytes, ...providers.map(([, rss]) => Number(rss)));
  }
  await done;
  return kilobytes * 1024;
}

const PEER = "hashicorp/vault";

export async function benchAgainstOfficial(vault, env, rounds, { footprint }) {
  await dropFromCache(executable("terraform-provider-sealed"));
  await dropFromCache(await tool("terraform-provider-vault"));
  for (const count of [1, 200]) {
    const [ours, peer] = [await secretIds(vault, env, count, SINKS.encrypted), await secretIds(vault, env, count)];
    const both = (pick) => ({ ours: pick(ours), [PEER]: pick(peer) });
    await compare(
      `Apply, ${count} new`,
      Math.min(rounds, 5),
      both(
        ({ destroy, apply }) =>
          () =>
            destroy().then(apply),
      ),
    );
    await compare(
      `No-op plan, ${count}`,
      rounds,
      both(({ plan }) => plan),
    );
    if (count === 1) continue;
    await compare(
      `No-op apply, ${count}`,
      rounds,
      both(({ apply }) => apply),
    );
    if (footprint) {
      row(
        `Provider's peak memory, ${count}`,
        megabytes(await providerMemory(ours)),
        PEER,
        megabytes(await providerMemory(peer)),
        "",
      );
    }
  }
  const size = (path) => megabytes(statSync(path).size);
  if (footprint) {
    row(
      "Provider's file",
      size(executable("terraform-provider-sealed")),
      PEER,
      size(await tool("terraform-provider-vault")),
      "",
    );
  }
}

export async function benchScale(vault, env) {
  console.log("\n### Growth\n");
  row("Sink", "Resources", "Apply", "No-op plan", "Destroy", "Provider's peak memory");
  row(...Array(6).fill("---"));
  for (const [name, sink] of [...Object.entries(SINKS), [`none (${PEER})`]]) {
    for (const count of [200, 2000]) {
      const ids = await secretIds(vault, env, count, sink);
      const [apply, plan, bytes, destroy] = [
        await ids.apply(),
        await ids.plan(),
        await providerMemory(ids),
        await ids.destroy(),
      ];
      row(name, count, ...[apply, plan, destroy].map(({ ms }) => `${(ms / 1000).toFixed(1)} s`), megabytes(bytes));
    }
  }
}
