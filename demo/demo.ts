import { cpSync, mkdirSync, readdirSync, rmSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { parseArgs } from "node:util";
import { tool } from "../scripts/tools.ts";
import { Home } from "../test/support/home.ts";
import { ISSUERS } from "../test/support/issuers.ts";
import { jwtIssuer } from "../test/support/jwt.ts";
import { HELPER, ROOT, scratchFolder, start } from "../test/support/process.ts";
import { startRegistry } from "../test/support/registry.ts";
import { startKeenauth } from "../test/support/stand-ins/keenauth.ts";
import { startVault } from "../test/support/vault.ts";

const { values: options } = parseArgs({ options: { shell: { type: "boolean" } } });
const paint = (code, text) => (process.stdout.isTTY && !process.env.NO_COLOR ? `\x1b[${code}m${text}\x1b[0m` : text);
const say = (text) => console.log(`\n${paint("1;36", `# ${text}`)}`);

say("Getting Vault, OpenTofu and the random provider. The first time, that may take a minute.");
const programs = { vault: await tool("vault"), tofu: await tool("tofu") };

const scratch = scratchFolder();
process.env.TMPDIR = scratch;
let running;
process.on("exit", () => {
  if (running?.exitCode === null) process.kill(-running.pid, "SIGKILL");
  rmSync(scratch, { recursive: true, force: true, maxRetries: 3 });
});
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => process.exit(130));

const [vault, registry, keenauth] = [await startVault(), await startRegistry(), startKeenauth()];
const home = new Home({
  ...vault.env,
  ...registry.env,
  KEENAUTH_BASE_URL: keenauth.url,
  KEENAUTH_API_KEY: keenauth.credential,
  NO_PROXY: "*",
  TF_CLI_ARGS: "-no-color",
});
mkdirSync(home.file("bin"));
for (const [name, path] of Object.entries(programs)) symlinkSync(path, home.file(`bin/${name}`));
home.env.PATH = `${home.file("bin")}:${dirname(HELPER)}:${home.env.PATH}`;
cpSync(join(ROOT, "examples"), home.file("examples"), { recursive: true });
let cwd = home.path;

/** Runs a command, shows the lines of its output that `show` matches, and stops the demo unless `expect` matches. */
async function step(command, expect, show = /\S/) {
  console.log(paint("1", `$ ${command}`));
  const { child, done } = start(["sh", "-c", command], { cwd, env: home.env });
  running = child;
  const { stdout, stderr } = await done;
  const output = stdout + stderr;
  const shown = expect.test(output) ? output.split("\n").filter((line) => show.test(line)) : [output];
  for (const line of shown) console.log(`  ${line}`);
  if (!expect.test(output)) fail(`That should have printed ${expect}.`);
}

function fail(message) {
  console.error(`\nThe demo failed. ${message}`);
  process.exit(1);
}

function confirmAbsent(secrets) {
  const places = home.leaks(secrets);
  if (places.length > 0) fail(`A token is in ${places}.`);
  console.log(paint("32", "  ✓ No file under this home holds the secret."));
}

say(`Vault is at ${vault.url}, a private registry at ${registry.host}, and a Keenauth stand-in at ${keenauth.url}.`);
await step("terraform-credentials-vault install --vault-path=secret/tf", /will keep tokens/, /✓|will keep/);

say("1. The helper: a login lands in Vault, not in credentials.tfrc.json.");
await step(`echo yes | tofu login ${registry.host}`, /Success/, /Success|credentials helper/);
await step("vault kv list secret/tf", new RegExp(registry.host));
confirmAbsent([registry.token]);
cwd = dirname(home.write("consumer/main.tf", `module "greeting" { source = "${registry.source}" }\n`));
await step("tofu init", /successfully initialized/, /Downloading|successfully/);
await step(`tofu logout ${registry.host}`, /Success/, /Success/);
await step("rm -r .terraform && tofu init", /401/, /Error|401/);

say("2. The provider: a SCIM token is created, and state never holds it.");
cwd = home.file("examples/wrapped-token");
await step("openssl genpkey -algorithm RSA -pkeyopt rsa_keygen_bits:3072 -out ~/key.pem 2>/dev/null", /^$/);
await step("openssl pkey -in ~/key.pem -pubout -out scim-token-key.pub.pem", /^$/);
await step("tofu init && tofu apply -auto-approve", /Apply complete/, / complete/);
confirmAbsent(keenauth.minted());

say("The recipient opens the wrap, decrypts with the private key, and uses the token.");
const decrypt =
  "base64 -d < old.enc | openssl pkeyutl -decrypt -inkey ~/key.pem \\\n    -pkeyopt rsa_padding_mode:oaep -pkeyopt rsa_oaep_md:sha256 -pkeyopt rsa_mgf1_md:sha256";
const scim =
  "sed 's/^/Authorization: Bearer /' | curl -s -o /dev/null -w 'HTTP %{http_code}' -H @- \\\n    $KEENAUTH_BASE_URL/scim/v2/$(tofu output -raw directory_id)/Users";
await step(
  "VAULT_TOKEN=$(tofu output -raw wrapping_token) vault unwrap -field=encrypted_token > old.enc && wc -c old.enc",
  /512 old.enc/,
);
await step(`${decrypt} |\n    ${scim}`, /HTTP 200/);

say("Rotation: the new token works, and the old one is refused. `reveal` unwraps and decrypts in one step.");
await step("tofu apply -auto-approve -replace=keenauth_directory_token.okta", /Apply complete/, /complete/);
await step(
  `tofu output -raw wrapping_token | terraform-credentials-vault reveal --key ~/key.pem |\n    ${scim}`,
  /HTTP 200/,
);
await step(`terraform-credentials-vault reveal --key ~/key.pem < old.enc |\n    ${scim}`, /HTTP 401/);
confirmAbsent(keenauth.minted());

say("3. Any provider's secret: a password that is in state today moves into Vault.");
await home.withVendors("random");
cwd = home.file("examples/moved");
const adopting = home.read("examples/moved/main.tf");
home.write("examples/moved/main.tf", 'resource "random_password" "app" { length = 32 }\n');
await step(
  "cat main.tf && tofu init >/dev/null && tofu apply -auto-approve",
  /Apply complete/,
  /^resource|Apply complete/,
);
await step("terraform-credentials-vault scan", /random_password.app/);
home.write("examples/moved/main.tf", adopting);
await step("sed -n '/^moved/,$p' main.tf", /sealed_resource/, /./);
await step("tofu init >/dev/null && tofu apply -auto-approve", /1 changed/, /Warning|Apply complete/);
await step("vault kv get -field=password secret/apps/app | wc -c", /32/);
await step("rm terraform.tfstate.backup # the older copy of state", /^$/);
confirmAbsent([(await vault.read("secret", "apps/app")).password]);

say("4. Nothing is left in plain text, in any state or credentials file under this home.");
await step("terraform-credentials-vault scan --home ~", /No findings/);

if (options.shell) await openShell();
say("Done. Everything that the demo made is now removed.");
process.exit();

/** Starts what the other examples need, and fills in their variables and keys. */
async function openShell() {
  say("Starting a service for each of the other examples, but for those that need AWS.");
  for (const { start: startService } of ISSUERS) {
    const service = await startService({ vault, now: Date.now });
    const [[variable, parent]] = Object.entries(await service.newArgs());
    // The demo's own Keenauth stays, since its example has state there.
    if (variable === "directory_id") home.env.TF_VAR_directory_id = keenauth.addParent();
    else Object.assign(home.env, service.env(service.url), { [`TF_VAR_${variable}`]: parent });
  }
  await home.withVendors("vault");
  Object.assign(home.env, {
    TF_VAR_repository: "acme/infra",
    TF_VAR_jwt_public_keys: JSON.stringify([jwtIssuer().pem]),
  });
  const publicKey = home.read("examples/wrapped-token/scim-token-key.pub.pem");
  home.write("examples/basic-token/scim-token-key.pub.pem", publicKey);
  for (const name of ["basic-token", "wrapped-token"]) {
    symlinkSync(home.file("key.pem"), home.file(`examples/${name}/scim-token-key.pem`));
  }
  for (const name of readdirSync(home.file("examples/resources"))) {
    home.write(`examples/resources/${name}/recipient.pub.pem`, publicKey);
  }

  say("Try: cd rotation && tofu init && tofu apply. The private key is ~/key.pem. Leave with exit.");
  const { TF_CLI_ARGS: _, ...env } = home.env;
  const shell = Bun.spawn([Bun.which("bash") ?? "sh"], {
    cwd: home.file("examples"),
    env: { ...env, TERM: process.env.TERM },
    stdio: ["inherit", "inherit", "inherit"],
  });
  await shell.exited;
}
