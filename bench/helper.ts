import { basename } from "node:path";
import { getCACertificates } from "node:tls";
import { tool } from "../scripts/tools.ts";
import { mapInParallel } from "../src/core/parallel.ts";
import { Home } from "../test/support/home.ts";
import { jwtIssuer } from "../test/support/jwt.ts";
import { certificateAuthority } from "../test/support/keys.ts";
import { HELPER, unique } from "../test/support/process.ts";
import { grants } from "../test/support/vault.ts";
import { compare, timed } from "./measure.ts";

const HOST = "app.terraform.io";
const token = `atlasv1.${crypto.randomUUID()}${crypto.randomUUID()}`;
const hasToken = (stdout) => stdout.includes(token);

function commands(env) {
  const home = new Home(env);
  const runner =
    (program) =>
    (args, check, { input, ...more } = {}) =>
    async () =>
      timed([await program, ...args], { input, env: { ...home.env, ...more } }, check);
  return { home, runner, ours: runner(HELPER), cli: runner(tool("vault")) };
}

export async function benchGet(vault, env, peers, rounds) {
  const { home, runner, ours, cli } = commands(env);
  await vault.write("secret", `tf/${HOST}`, { token });
  const get = ["--vault-path=secret/data/tf", "get", HOST];
  const roots = home.write(
    "roots.pem",
    [...getCACertificates("bundled"), await Bun.file(vault.caFile).text()].join("\n"),
  );
  for (const [work, trust] of [
    ["`get`, `VAULT_CACERT`", {}],
    ["`get`, the system's roots", { VAULT_CACERT: "", SSL_CERT_FILE: roots }],
  ]) {
    await compare(work, rounds, {
      ours: ours(get, hasToken, trust),
      "`vault kv get`": cli(["kv", "get", `secret/tf/${HOST}`], hasToken, trust),
      ...Object.fromEntries(peers.map((peer) => [basename(peer), runner(peer)(get, hasToken, trust)])),
    });
  }
}

export async function benchVerbs(vault, env, rounds) {
  const { ours, cli } = commands(env);
  const [flag, input] = ["--vault-path=secret/data/verbs", JSON.stringify({ token })];
  const stored = async () => (await vault.read("secret", `verbs/${HOST}`))?.token === token;
  const after = (prepare, run) => () => prepare().then(run);
  const [fill, spoil] = [token, "old"].map((value) => () => vault.write("secret", `verbs/${HOST}`, { token: value }));
  await compare("`store`", rounds, {
    ours: after(spoil, ours([flag, "store", HOST], stored, { input })),
    "`vault kv put`": after(spoil, cli(["kv", "put", `secret/verbs/${HOST}`, "-"], stored, { input })),
  });
  const gone = async () => !(await stored());
  await compare("`forget`", rounds, {
    ours: after(fill, ours([flag, "forget", HOST], gone)),
    "`vault kv metadata delete`": after(fill, cli(["kv", "metadata", "delete", `secret/verbs/${HOST}`], gone)),
  });
}

/** The peer is the CLI's login and then its read, which unlike ours leaves the token unrevoked. */
export async function benchLogins(vault, env, rounds) {
  const { home, ours, cli } = commands({ ...env, VAULT_TOKEN: "" });
  await vault.write("secret", `tf/${HOST}`, { token });
  const token_policies = [await vault.policy(grants({ "secret/data/tf/*": ["read"] }))];
  const approle = await vault.approle({ token_policies });
  const issuer = jwtIssuer();
  const subject = "system:serviceaccount:ci:runner";
  const jwt = issuer.sign({
    aud: ["vault"],
    sub: subject,
    "kubernetes.io": { namespace: "ci", serviceaccount: { name: "runner", uid: "1" } },
  });
  const [jwtMount, kubernetes, cert] = await Promise.all(
    ["jwt", "kubernetes", "cert"].map((type) => vault.enableAuth(type)),
  );
  await vault.api("POST", `auth/${jwtMount}/config`, { jwt_validation_pubkeys: [issuer.pem] });
  await vault.api("POST", `auth/${jwtMount}/role/ci`, {
    role_type: "jwt",
    user_claim: "sub",
    bound_audiences: ["vault"],
    token_policies,
  });
  const authority = await certificateAuthority();
  const review = { status: { authenticated: true, audiences: ["vault"], user: { username: subject, uid: "1" } } };
  const cluster = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: () => Response.json(review, { status: 201 }) });
  await vault.api("POST", `auth/${kubernetes}/config`, {
    kubernetes_host: cluster.url.origin,
    kubernetes_ca_cert: authority.pem,
    disable_local_ca_jwt: true,
  });
  await vault.api("POST", `auth/${kubernetes}/role/ci`, {
    bound_service_account_names: "*",
    bound_service_account_namespaces: "ci",
    audience: "vault",
    token_policies,
  });
  await vault.api("POST", `auth/${cert}/certs/ci`, { certificate: authority.pem, token_policies });
  const { certFile, keyFile } = await authority.issue();

  const logins = [
    [
      "approle",
      approle.mount,
      approle.env,
      { role_id: approle.env.VAULT_ROLE_ID, secret_id: approle.env.VAULT_SECRET_ID },
    ],
    ["jwt", jwtMount, { VAULT_JWT: jwt }, { role: "ci", jwt }],
    ["kubernetes", kubernetes, { VAULT_JWT: jwt }, { role: "ci", jwt }],
    ["cert", cert, { VAULT_CLIENT_CERT: certFile, VAULT_CLIENT_KEY: keyFile }, { name: "ci" }],
  ];
  for (const [method, mount, variables, body] of logins) {
    const logIn = cli(
      ["write", "-field=token", `auth/${mount}/login`, "-"],
      (stdout) => home.write(".vault-token", stdout),
      { ...variables, input: JSON.stringify(body) },
    );
    await compare(`\`get\`, ${method} login`, rounds, {
      ours: ours(
        ["--vault-path=secret/data/tf", `--auth=${method}`, `--auth-mount=${mount}`, "--role=ci", "get", HOST],
        hasToken,
        variables,
      ),
      async "`vault write`, `vault kv get`"() {
        const [first, second] = [await logIn(), await cli(["kv", "get", `secret/tf/${HOST}`], hasToken)()];
        return { ...second, ms: first.ms + second.ms };
      },
    });
  }
}

export async function benchCommands(vault, env, rounds) {
  for (const count of [5, 1000]) {
    const folder = unique("many");
    const { home, ours, cli } = commands(env);
    home.withHelper([`--vault-path=secret/data/${folder}`]);
    const hosts = Array.from({ length: count }, (_, n) => `host${n}.example.com`);
    const all = (pattern) => (stdout) => stdout.match(pattern)?.length === count;
    const few = count > 5 ? 3 : rounds;
    await compare(`\`import\`, ${count} hosts`, few, {
      async ours() {
        await mapInParallel(hosts, (host) => vault.api("DELETE", `secret/metadata/${folder}/${host}`));
        home.write(
          ".terraform.d/credentials.tfrc.json",
          JSON.stringify({ credentials: Object.fromEntries(hosts.map((host) => [host, { token }])) }),
        );
        return ours(["import"], all(/moved to/g))();
      },
    });
    await compare(`\`list\`, ${count} hosts`, few, {
      ours: ours(["list"], all(/example\.com/g)),
      "`vault kv list` (names only)": cli(["kv", "list", `secret/${folder}`], all(/example\.com/g)),
    });
    await compare(`\`exec\`, ${count} hosts`, few, { ours: ours(["exec", "--", "env"], all(/^TF_TOKEN_host/gm)) });
    if (count === 5) await compare("`doctor`", rounds, { ours: ours(["doctor"]), "`vault status`": cli(["status"]) });
  }
}

/** The last of three folders answers, so that every one must be heard. The peer is a `get` from one folder. */
export async function benchSharedFolders(vault, env, rounds) {
  const { ours } = commands(env);
  await vault.write("secret", `tf/${HOST}`, { token });
  const [first, second] = [await vault.mount(), await vault.mount()];
  for (const [layout, own, team] of [
    ["one mount", "secret", "secret"],
    ["three mounts", first, second],
  ]) {
    const folders = [`--vault-path=${own}/data/own`, `--shared-paths=${team}/data/team,secret/data/tf`];
    await compare(`\`get\`, three folders in ${layout}`, rounds, {
      ours: ours([...folders, "get", HOST], hasToken),
      "ours, one folder": ours(["--vault-path=secret/data/tf", "get", HOST], hasToken),
    });
  }
}

/** These two read their settings from the installed file, which Terraform's `get` is spared. */
export async function benchGitAndOci(vault, env, rounds) {
  const { home, runner, ours } = commands(env);
  for (const prefix of ["", "git@", "oci@"]) await vault.write("secret", `tf/${prefix}${HOST}`, { token });
  await ours(["install", "--vault-path=secret/tf", `--link=${home.path}`])();
  const installed = runner(home.file(".terraform.d/plugins/terraform-credentials-vault"));
  const args = home.read(".terraform.d/terraform-credentials-vault.tfrc").match(/--[^"]+/g);
  for (const [name, input] of [
    ["git-credential-vault", `protocol=https\nhost=${HOST}\n\n`],
    ["docker-credential-vault", `https://${HOST}`],
  ]) {
    await compare(`\`${name} get\``, rounds, {
      ours: runner(home.file(name))(["get"], hasToken, { input }),
      "ours, for Terraform": installed([...args, "get", HOST], hasToken),
    });
  }
}
