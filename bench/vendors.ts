import { rmSync } from "node:fs";
import { join } from "node:path";
import { tool } from "../scripts/tools.ts";
import { Home, hcl, requireVendors } from "../test/support/home.ts";
import { startMoto } from "../test/support/moto.ts";
import { executable, unique } from "../test/support/process.ts";
import { compare, dropFromCache, heading, megabytes, row, timed } from "./measure.ts";
import { providerMemory } from "./providers.ts";

/** An applied module, with its timed commands. */
async function applied(home, vendor, text) {
  const files = { "vendor_override.tf": requireVendors(vendor) };
  const module = await home.module("tofu", text, { files, trace: false });
  await module.apply();
  // The CLI's own memory is not the provider's.
  const command = async (...args) => ({
    ...(await timed([module.program, ...args], { cwd: module.path, env: home.env })),
    bytes: 0,
  });
  const dropSchemaCache = () =>
    rmSync(join(module.path, ".terraform/terraform-credentials-vault"), { recursive: true });
  const plan = () => command("plan", "-detailed-exitcode");
  return { module, command, plan, dropSchemaCache };
}

const sealed = (type, args, count = 1) => `resource "sealed_resource" "secret" {
  count     = ${count}
  type      = "${type}"
  arguments = ${hcl(args)}
  vault_kv  = { path = "secret/${unique("bench")}/\${count.index}" }
}\n`;

async function benchAws(home, moto) {
  const provider = `provider "aws" { region = "${moto.settings.region}" }\n`;
  for (const others of [false, true]) {
    const [ourUser, peersUser] = [unique("user"), unique("user")];
    for (const UserName of [ourUser, peersUser]) await moto.iam("CreateUser", { UserName });
    const more = () =>
      others ? `resource "aws_iam_user" "others" {\ncount = 5\nname = "${unique("u")}\${count.index}"\n}\n` : "";
    const settings = `provider "sealed" { providers = { aws = { region = "${moto.settings.region}" } } }\n`;
    const ours = await applied(
      home,
      "aws",
      settings + sealed("aws_iam_access_key", { user: ourUser }) + (others ? provider : "") + more(),
    );
    const peer = await applied(
      home,
      "aws",
      `${provider}resource "aws_iam_access_key" "key" { user = "${peersUser}" }\n${more()}`,
    );
    const work = `No-op plan, 1 AWS key${others ? " and 5 other AWS resources" : ""}`;
    await compare(work, 7, { ours: ours.plan, "`aws_iam_access_key`": peer.plan });
    if (others) continue;

    const withoutCache = () => Promise.try(ours.dropSchemaCache).then(ours.plan);
    await compare(`${work}, no schema cache`, 5, { ours: withoutCache, "`aws_iam_access_key`": peer.plan });
    ours.dropSchemaCache();
    for (const cache of ["no schema cache", "schema cached"]) {
      row(`Our provider's peak memory, ${cache}`, megabytes(await providerMemory(ours, /-sealed/)), "", "", "");
    }
  }
}

async function benchPasswords(home) {
  for (const count of [1, 200]) {
    const ours = await applied(home, "random", sealed("random_password", { length: 32 }, count));
    const peer = await applied(
      home,
      "random",
      `resource "random_password" "secret" {\ncount = ${count}\nlength = 32\n}`,
    );
    await compare(`No-op plan, ${count} in KV`, 7, { ours: ours.plan, "`random_password`": peer.plan });
    const create =
      ({ command }) =>
      () =>
        command("destroy", "-auto-approve").then(() => command("apply", "-auto-approve"));
    await compare(`Apply, ${count} new in KV`, count > 1 ? 1 : 5, {
      ours: create(ours),
      "`random_password`": create(peer),
    });
    if (count > 1)
      row(`Our provider's peak memory, ${count}`, megabytes(await providerMemory(ours, /-sealed/)), "", "", "");
  }
}

export async function benchVendors(vault) {
  heading("`sealed_resource` with OpenTofu, on loopback");
  const moto = await startMoto();
  const home = await new Home({ ...vault.env, ...moto.env }).withProviders().withVendors("aws", "random");
  for (const program of [executable("terraform-provider-sealed"), await tool("terraform-provider-aws")])
    await dropFromCache(program);
  await benchAws(home, moto);
  await benchPasswords(home);
  await moto.stop();
}
