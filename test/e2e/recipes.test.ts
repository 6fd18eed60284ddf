import { mkdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { tool } from "../../scripts/tools.ts";
import { startGitea } from "../support/gitea.ts";
import { CLIS, CREATE_FIRST, Home, resourceBlock } from "../support/home.ts";
import { jwtIssuer } from "../support/jwt.ts";
import { HELPER, mustRun, ROOT } from "../support/process.ts";
import { startRegistry } from "../support/registry.ts";
import { grants, startVault } from "../support/vault.ts";

const RECIPES = readFileSync(join(ROOT, "docs/recipes.md"), "utf8");
const github = jwtIssuer();

let vault;
let setup;
beforeAll(async () => {
  vault = await startVault({ tls: false });
  const variables = { TF_VAR_repository: "acme/infra", TF_VAR_jwt_public_keys: JSON.stringify([github.pem]) };
  const operator = await new Home({ ...vault.env, ...variables }).withVendors("vault");
  setup = await operator.example("tofu", "vault-setup", { trace: false });
  await setup.apply();
});
afterAll(() => vault.stop());

/** The code blocks under a heading of the manual. */
function recipe(heading) {
  const section = RECIPES.split("\n## ").find((text) => text.startsWith(`${heading}\n`));
  const blocks = [...section.matchAll(/```\w+\n(.*?)```/gs)];
  return blocks.map(([, code]) => code.replaceAll("https://vault.example.com:8200", vault.url));
}

/** A user with our executables and Vault's CLI on PATH. */
async function user(env) {
  const home = new Home(env);
  onTestFinished(() => rmSync(home.path, { recursive: true }));
  mkdirSync(home.file("bin"));
  symlinkSync(await tool("vault"), home.file("bin/vault"));
  home.env.PATH = [home.file("bin"), dirname(HELPER), process.env.PATH].join(":");
  return Object.assign(home, { shell: (script, input) => mustRun(["sh", "-ec", script], { env: home.env, input }) });
}

async function privateRegistry(options) {
  const registry = await startRegistry(options);
  onTestFinished(registry.stop);
  return { ...registry, block: (name) => `module "${name}" { source = "${registry.source}" }\n` };
}

const ciLogin = () => ({
  VAULT_JWT: github.sign({
    iss: "https://token.actions.githubusercontent.com",
    aud: "vault",
    repository: "acme/infra",
  }),
});

test("two people's init keeps working, with a token of their own, while a provider rotates the team's", async () => {
  const { mount } = await vault.approle({});
  const isLive = async (secret_id) =>
    (await vault.request("POST", `auth/${mount}/role/ci/secret-id/lookup`, { secret_id })).status === 200;
  const [teamHost, ownHost] = [
    await privateRegistry({ accepts: isLive }),
    await privateRegistry({ accepts: (token) => token?.startsWith("own-") }),
  ];
  const bothCas = [teamHost, ownHost].map(({ env }) => readFileSync(env.SSL_CERT_FILE)).join("");
  const minting = await vault.policy(grants({ [`auth/${mount}/*`]: ["read", "update", "list"] }));
  const publisher = new Home({
    ...vault.env,
    VAULT_TOKEN: (await vault.person(["terraform-team-sink", minting])).token,
  });
  const token = { mount, role_name: "ci", vault_kv: { path: `terraform/team/${teamHost.host}` } };
  const module = await publisher
    .withProviders()
    .module("tofu", resourceBlock("sealed_approle_secret_id", token, CREATE_FIRST));

  const [install] = recipe("A person and a team");
  expect(install.replaceAll("'", "")).toContain(`${setup.output("person_flags")} ${setup.output("team_flags")}`);
  const people = [];
  for (const cli of CLIS) {
    const home = await user({ ...vault.env, VAULT_TOKEN: (await vault.person(["terraform-person"])).token });
    home.env.SSL_CERT_FILE = home.write("cas.pem", bothCas);
    await home.shell(install);
    await home.helper(["store", ownHost.host], { input: `{"token":"own-${cli}"}` });
    people.push({ home, cli, init: () => home.module(cli, teamHost.block("team") + ownHost.block("own")) });
  }
  await expect(people[0].init(), "before there is a team token").rejects.toThrow(/401/);

  const teamTokens = [];
  for (const replace of [[], ["-replace=sealed_approle_secret_id.test"]]) {
    await module.apply(...replace);
    teamTokens.push((await vault.read("terraform", `team/${teamHost.host}`)).token);
    for (const { init } of people) await init();
  }
  expect(await isLive(teamTokens[0]), "the first token is live").toBe(false);
  for (const { home, cli } of people) {
    expect((await home.helper(["get", ownHost.host])).stdout).toContain(`own-${cli}`);
    expect((await home.helper(["list"])).stdout).toMatch(/terraform\/team .*by a provider/);
    expect(await home.helper(["doctor"])).toMatchObject({ status: 0 });
    expect(home.leaks(teamTokens)).toEqual([]);
  }
});

test("an image is built without a login, and its container's init logs in", async () => {
  const registry = await privateRegistry();
  await vault.write("terraform", `ci/${registry.host}`, { token: registry.token });
  const home = await user({ SSL_CERT_FILE: registry.env.SSL_CERT_FILE });
  const [dockerfile] = recipe("An image");
  await home.shell(dockerfile.split("RUN ").at(-1).replace("/usr/local/bin", home.file("bin")));
  Object.assign(home.env, ciLogin());
  await home.module("tofu", registry.block("m") + resourceBlock("keenauth_directory", { name: "x" }));
  expect(await home.helper(["doctor"])).toMatchObject({ status: 0 });
});

test("the GitHub Actions step installs a helper that logs in", async () => {
  await vault.write("terraform", "ci/actions.example", { token: "for CI" });
  const home = await user({ VAULT_ADDR: vault.url, ...ciLogin() });
  await home.shell(/run: \|\n(.*)tofu init/s.exec(recipe("GitHub Actions")[0])[1]);
  expect((await home.helper(["get", "actions.example"])).stdout).toContain("for CI");
});

test("with a token helper, vault login leaves no file, and the helper works", async () => {
  const home = await user({ VAULT_ADDR: vault.url });
  const keyring = join(home.env.TMPDIR, "keyring");
  home.write(
    "bin/secret-tool",
    `#!/bin/sh\nif [ $1 = store ]; then cat > ${keyring}; else cat ${keyring}; fi\n`,
    0o755,
  );
  const [script, configure] = recipe("A token helper");
  home.write(".vault-keyring", script, 0o755);
  const { token } = await vault.person(["terraform-person"]);
  await home.shell("vault login -no-print -", token);
  await home.shell(recipe("A person and a team")[0]);
  expect((await home.helper(["doctor"])).stdout).toMatch(/! token .*plain text/);
  await home.shell(`${configure}vault login -no-print -`, token);
  expect((await home.helper(["doctor"])).stdout).toMatch(/✓ token .*the token helper.*Every check passed/s);
  expect(home.leaks([token])).toEqual(["tmp/keyring"]);
});

test("an ephemeral value serves as a provider's credential, and reaches no plan or state", async () => {
  const gitea = await startGitea();
  onTestFinished(gitea.stop);
  await vault.write("secret", "admin/gitea", { username: gitea.username, password: gitea.password });
  const [configuration] = recipe("An ephemeral value as a provider's credential");
  for (const cli of CLIS) {
    const username = await gitea.addUser();
    const token = { username, name: "ci", scopes: ["read:user"], vault_kv: { path: `secret/${username}` } };
    const text =
      configuration.replace("https://git.example.com", gitea.url) + resourceBlock("sealed_gitea_token", token);
    const home = await new Home(vault.env).withProviders().withVendors("vault");
    const module = await home.module(cli, text, { trace: false });
    await module.must("plan", "-out=saved.tfplan");
    await module.must("apply", "saved.tfplan");
    const minted = (await vault.read("secret", username)).token;
    expect(await gitea.api("GET", "user", undefined, `token ${minted}`)).toMatchObject({ status: 200 });
    await module.destroy();
    expect(home.leaks([gitea.password, minted])).toEqual([]);
  }
});

test("off-boarding finds a person's folder, locks them out and removes it", async () => {
  const [ann, bob] = [await vault.person(["terraform-person"]), await vault.person(["terraform-person"])];
  const keys = [`${ann.entity}/app.terraform.io`, `${ann.entity}/git@git.example`, `${bob.entity}/app.terraform.io`];
  for (const key of keys) await vault.write("terraform", `people/${key}`, { token: "t" });
  const { name } = (await vault.api("GET", `identity/entity/id/${ann.entity}`)).data.aliases[0];
  const operator = await user(vault.env);
  expect((await operator.helper(["list", "--vault-path=terraform/people"])).stdout).toContain(`${ann.entity}/`);

  const { stdout } = await operator.shell(recipe("Off-boarding a person").join("").replace("=ann", `=${name}`));
  expect(stdout).toMatch(/app\.terraform\.io +1 .*git@git\.example +1 /s);
  expect(await vault.request("GET", "auth/token/lookup-self", undefined, ann)).toMatchObject({ status: 403 });
  const folders = (await vault.api("GET", "terraform/metadata/people?list=true")).data.keys;
  expect(folders).not.toContain(`${ann.entity}/`);
  expect(folders).toContain(`${bob.entity}/`);
});
