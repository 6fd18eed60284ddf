import { appendFileSync, chmodSync, copyFileSync, mkdirSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { tool } from "../../scripts/tools.ts";
import { platformName } from "../../src/core/platform.ts";
import { CLIS, Home, Module, resourceBlock } from "../support/home.ts";
import { HELPER } from "../support/process.ts";
import { startRegistry } from "../support/registry.ts";
import { grants, startVault } from "../support/vault.ts";

const PLUGINS = ".terraform.d/plugins";
const INSTALLED = `${PLUGINS}/terraform-credentials-vault`;
const OURS = '["terraform.local/*/*"]';

let vault;
let registry;
let deadEnd;
let home;
beforeAll(async () => {
  [vault, registry] = await Promise.all([startVault({ tls: false }), startRegistry()]);
  await vault.write("secret", `tf/${registry.host}`, { token: registry.token });
  // As the CLIs' proxy, this keeps their calls to terraform.local on this machine.
  deadEnd = Bun.listen({
    hostname: "127.0.0.1",
    port: 0,
    socket: { data: (socket) => socket.end("HTTP/1.1 403 No\r\n\r\n") },
  });
});
afterAll(() => Promise.all([vault.stop(), registry.stop(), deadEnd.stop(true)]));
beforeEach(async () => {
  home = new Home({ ...vault.env, ...registry.env, HTTPS_PROXY: `http://127.0.0.1:${deadEnd.port}` });
  mkdirSync(home.file("bin"));
  for (const cli of CLIS) symlinkSync(await tool(cli), home.file(`bin/${cli}`));
  home.env.PATH = home.file("bin");
  return () => rmSync(home.path, { recursive: true });
});

/** Whether each CLI's `init` gets a private module and one of our providers, and prints no error. */
async function initWorks(
  text = `module "m" { source = "${registry.source}" }\n${resourceBlock("keenauth_directory", { name: "x" })}`,
) {
  for (const cli of CLIS) {
    const { status, text: output } = await new Module(home, await tool(cli), { trace: false }).set(text).run("init");
    if (status !== 0 || output.includes("Error")) return false;
  }
  return true;
}

const add = (text) => () => appendFileSync(home.file(".terraformrc"), text.replaceAll("<home>", home.path));
const rewrite = (change) => () => home.write(".terraformrc", change(home.read(".terraformrc")));
const write = (name, text) => () => home.write(name, text);
const set = (env) => () => Object.assign(home.env, typeof env === "function" ? env() : env);
const installation = (...methods) => add(`provider_installation {\n${methods.join("\n")}\n}\n`);
const mirror = (more = "") => `filesystem_mirror {\n path = "<home>/${PLUGINS}"\n ${more}\n}`;
const underPolicy = (table, fields) => async () => set({ VAULT_TOKEN: await vault.tokenFor(grants(table), fields) })();
const moveConfiguration = (name) => () => renameSync(home.file(".terraformrc"), home.file(name));

const WORKING = {
  "nothing more": () => {},
  "CRLF and comments": rewrite((text) => `// a\n/* b */\n# c\n${text}`.replaceAll("\n", "\r\n")),
  "the block in JSON, with a trailing comma": () => {
    rmSync(home.file(".terraformrc"));
    home.write(".terraform.d/a.tfrc.json", '{"credentials_helper":{"vault":{"args":["--vault-path=secret/tf",],},}}');
  },
  "TF_CLI_CONFIG_FILE with the block": () => {
    moveConfiguration("only.rc")();
    home.env.TF_CLI_CONFIG_FILE = home.file("only.rc");
  },
  "a helper with a version in its name": () => renameSync(home.file(INSTALLED), home.file(`${INSTALLED}_v1.0.0`)),
  "an empty credentials file": write(".terraform.d/credentials.tfrc.json", ""),
  "a plugin cache of its own": () => {
    mkdirSync(home.file("cache"));
    add('plugin_cache_dir = "$HOME/cache"\n')();
  },
  "a mirror for our providers alone": installation(mirror(`include = ${OURS}`), `direct { exclude = ${OURS} }`),
  "a mirror, and direct for one registry": installation(mirror(), 'direct { include = ["hashicorp/*"] }'),
  "a variable that names no host": set({ "TF_TOKEN_not a host": "x" }),
  "VAULT_ADDR at another Vault than the installed one": () => {
    rewrite((text) => text.replace("[", `["--address=${vault.url}", `))();
    home.env.VAULT_ADDR = "https://other.example";
  },
  "a read-only token without the default policy": underPolicy(
    { "secret/data/tf/*": ["read"] },
    { no_default_policy: true },
  ),
};

const UNSAFE = {
  "a plain-text token for another host": add('credentials "a.example" { token = "t" }\n'),
  "a token in a variable": set({ TF_TOKEN_a_example: "t" }),
};

const FAILING = {
  "no block": write(".terraformrc", ""),
  "a .tofurc that hides the block": write(".tofurc", ""),
  "the block in .tofurc alone": moveConfiguration(".tofurc"),
  "TF_CLI_CONFIG_FILE without the block": set(() => ({ TF_CLI_CONFIG_FILE: home.write("only.rc", "") })),
  "a byte-order mark": rewrite((text) => `\ufeff${text}`),
  "a value without quotes": add("disable_checkpoint = yes\n"),
  "a colon for an equals sign": rewrite((text) => text.replace(" = ", ": ")),
  "a list without its comma": rewrite((text) => text.replace("[", '["--verbose" ')),
  "args that are no list": rewrite((text) => text.replace(/[[\]]/g, "")),
  "a comment in JSON": write(".terraform.d/a.tfrc.json", "{ // a\n}"),
  "a misspelt flag": rewrite((text) => text.replace("[", '["--host=a.example", ')),
  "a second helper": write(".terraform.d/a.tfrc", 'credentials_helper "other" {}'),
  "no executable": () => rmSync(home.file(INSTALLED)),
  "an executable that may not be run": () => {
    rmSync(home.file(INSTALLED));
    copyFileSync(HELPER, home.file(INSTALLED));
    chmodSync(home.file(INSTALLED), 0o644);
  },
  "an empty token variable": set(() => ({ [`TF_TOKEN_${registry.host.replaceAll(".", "_")}`]: "" })),
  "a policy for another folder": underPolicy({ "secret/data/other/*": ["read"] }),
  "the plugins folder as the cache, in the file": add(`plugin_cache_dir = "\${HOME}/${PLUGINS}/"\n`),
  "the plugins folder as the cache, in the variable": set(() => ({ TF_PLUGIN_CACHE_DIR: home.file(PLUGINS) })),
  "direct alone": installation("direct {}"),
  "a mirror, and direct for everything": installation(mirror(), "direct {}"),
  "an exclusion for the default registry alone": installation(mirror(), 'direct { exclude = ["*/*"] }'),
  "a mirror that leaves our providers out": installation(mirror('include = ["registry.terraform.io/*/*"]')),
  "a mirror for one of our providers": installation(mirror('include = ["terraform.local/local/sealed"]')),
  "a mirror under a tilde": installation(`filesystem_mirror { path = "~/${PLUGINS}" }`),
  "a second mirror that does not exist": installation(mirror(), 'filesystem_mirror { path = "<home>/none" }'),
  "two provider_installation blocks": () => [1, 2].map(installation(mirror())),
};

const cases = (table, init, doctor) =>
  Object.entries(table).map(([name, arrange]) => ({ name, arrange, init, doctor }));

test.each([
  ...cases(WORKING, "works", "passes"),
  ...cases(UNSAFE, "works", "fails"),
  ...cases(FAILING, "fails", "fails"),
])("with $name, init $init and doctor $doctor", async ({ arrange, init, doctor }) => {
  home.withProviders().withHelper(["--vault-path=secret/data/tf"]);
  await arrange();
  const { status, stdout } = await home.helper(["doctor"]);
  expect(status === 0 ? "passes" : "fails", stdout).toBe(doctor);
  expect(stdout).not.toContain("Unexpected error");
  expect((await initWorks()) ? "works" : "fails", "init").toBe(init);
});

test("install says that init will fail under the plugins folder as the cache", async () => {
  const { stdout } = await home.helper(["install", "--vault-path=secret/tf"], {
    env: { TF_PLUGIN_CACHE_DIR: home.file(PLUGINS) },
  });
  expect(stdout).toMatch(/init will fail.*TF_PLUGIN_CACHE_DIR.*plugin-cache/);
});

test("the cure that install gives for provider_installation works, and uninstall leaves that mirror's folder", async () => {
  home.write(".terraformrc", "provider_installation {\n direct {}\n}\n");
  const { stdout } = await home.helper(["install", "--vault-path=secret/tf"]);
  const [, newMirror, exclusion] = /init will fail.*Add (.*) to it, and (.*) to direct/.exec(stdout);
  for (const host of ["registry.terraform.io", "registry.opentofu.org"]) {
    home.write(`other/${host}/hashicorp/demo/1.0.0/${platformName(process)}/terraform-provider-demo`, "", 0o755);
  }
  const otherMirror = `filesystem_mirror { path = "${home.file("other")}" }`;
  const direct = `direct { ${exclusion.replace("]", ', "hashicorp/demo"]')} }`;
  home.write(".terraformrc", `provider_installation {\n${newMirror}\n${otherMirror}\n${direct}\n}\n`);
  expect(await initWorks(), "init with our providers").toBe(true);

  rewrite((text) => text.replace(/, include = .*]/, ""))();
  await home.helper(["uninstall"]);
  expect(await initWorks(resourceBlock("demo_thing", {})), "init with another provider").toBe(true);
});
