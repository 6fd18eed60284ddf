// Follows docs/migrating.md: its configurations, commands and reports are taken from the page.
import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { tool } from "../../scripts/tools.ts";
import { CLIS, Home } from "../support/home.ts";
import { HELPER, ROOT, run } from "../support/process.ts";
import { scan } from "../support/scan.ts";
import { grants, startVault } from "../support/vault.ts";

const page = readFileSync(join(ROOT, "docs/migrating.md"), "utf8");
const blocks = [...page.matchAll(/^```(\w*)\n(.*?)^```$/gms)];
const written = (language) => blocks.filter((block) => block[1] === language).map((block) => block[2]);
const [before, after] = written("hcl");
const [find, move, checkState, rotate, findCopies, deleteCopies, gate] = written("sh");
const [findings, cleanState, cleanFolder] = written("");

async function setUp(cli) {
  const vault = await startVault({ tls: false });
  onTestFinished(vault.stop);
  const home = await new Home(vault.env).withProviders().withVendors("random", "vault");
  mkdirSync(home.file("bin"));
  symlinkSync(await tool(cli), home.file("bin/tofu"));
  symlinkSync(HELPER, home.file("bin/terraform-credentials-vault"));
  const cwd = home.file("project");

  async function shell(script, status = 0, env = {}) {
    const result = await run(["sh", "-ec", script], {
      cwd,
      env: { ...home.env, PATH: `${home.file("bin")}:${home.env.PATH}`, TF_CLI_ARGS: "-no-color", ...env },
      input: "yes\n",
    });
    expect(result.status, `the status of ${script}${result.text}`).toBe(status);
    return result.stdout;
  }

  home.write("project/main.tf", before);
  await shell("tofu init && tofu apply");
  return { vault, home, cwd, shell };
}

test.each(CLIS)("with %s, the steps lead from findings to a clean scan", async (cli) => {
  const { vault, home, cwd, shell } = await setUp(cli);
  const inSettings = async () => (await vault.read("secret", "apps/billing")).DB_PASSWORD;
  const inKv = async () => (await vault.read("secret", "databases/billing")).password;
  const old = await inSettings();
  expect(await shell(find, 2)).toBe(findings);

  home.write("project/main.tf", after);
  expect(await shell(move)).toContain("0 added, 2 changed, 0 destroyed");
  expect(await inKv(), "the moved password").toBe(old);
  expect(await inSettings(), "the consumer's password").toBe(old);
  expect(await shell(checkState)).toBe(cleanState);
  const { findings: copies } = await scan(home, [], { cwd });
  expect(new Set(copies.map(({ file }) => file))).toEqual(new Set(["move.tfplan", "terraform.tfstate.backup"]));
  expect(copies.find(({ file }) => file === "move.tfplan").cure).toMatch(/^Delete this plan\. If a new plan/);

  await shell(rotate);
  const rotated = await inKv();
  expect(rotated).not.toBe(old);
  expect(await inSettings(), "the consumer's new password").toBe(rotated);

  expect(await shell(findCopies, 2)).toMatch(/^move\.tfplan\n.*moved, but not yet delivered.*in 1 of 3 files/s);
  expect(await shell(deleteCopies)).toBe(cleanFolder);
  expect(await shell(gate)).toContain("No findings in 1 file.");
  expect(home.leaks([old, rotated]), "what a plain search finds").toEqual([]);
});

test.each(CLIS)("with %s, a move that fails is a finding until the next apply", async (cli) => {
  const { vault, home, cwd, shell } = await setUp(cli);
  home.write("project/main.tf", after);
  const readOnly = await vault.tokenFor(
    grants({ "secret/metadata/*": ["read"], "secret/data/*": ["read"], "auth/token/create": ["update"] }),
  );
  await shell("tofu init && tofu apply", 1, { VAULT_TOKEN: readOnly });
  await shell("tofu show -json >state.json && tofu plan -out=plan && tofu show -json plan >plan.json");
  for (const file of ["terraform.tfstate", "state.json", "plan", "plan.json"]) {
    const { findings } = await scan(home, [file], { cwd });
    expect(
      findings.filter(({ address }) => address === "sealed_resource.db"),
      file,
    ).toEqual([
      {
        file,
        address: "sealed_resource.db",
        attribute: "undelivered",
        reason: "moved, but not yet delivered",
        cure: expect.stringContaining("Run apply, which delivers the secret and takes it out of state."),
      },
    ]);
  }

  await shell("tofu apply");
  expect(await shell(checkState)).toBe(cleanState);
});
