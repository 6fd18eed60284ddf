import { join } from "node:path";
import { tool } from "../../scripts/tools.ts";
import { freePort, scratchFolder, startServer, unique, waitFor } from "./process.ts";

/** Vault's API for the tests' own use, written apart from the client under test. */
export function vaultApi(url, rootToken, tls) {
  async function request(method, path, body, { token = rootToken, headers } = {}) {
    const options = { method, tls, proxy: false, body: body && JSON.stringify(body) };
    const response = await fetch(`${url}/v1/${path}`, { ...options, headers: { "X-Vault-Token": token, ...headers } });
    return { status: response.status, ...JSON.parse((await response.text()) || "{}") };
  }

  async function api(method, path, body, options) {
    const reply = await request(method, path, body, options);
    if (reply.status >= 400) throw new Error(`${method} ${path}: ${reply.status} ${reply.errors}`);
    return reply;
  }

  async function policy(text) {
    const name = unique("policy");
    await api("PUT", `sys/policies/acl/${name}`, { policy: text });
    return name;
  }

  return {
    url,
    token: rootToken,
    request,
    api,
    policy,
    /** A new KV mount. */
    async mount({ path = unique("kv"), version = 2, config = {} } = {}) {
      await api("POST", `sys/mounts/${path}`, { type: "kv", options: { version: String(version) } });
      // A new v2 mount refuses calls for a moment.
      if (version === 2) {
        await waitFor("the mount", () => api("POST", `${path}/config`, { max_versions: 0, ...config }));
      }
      return path;
    },
    async enableAuth(type, path = unique(type)) {
      await api("POST", `sys/auth/${path}`, { type });
      return path;
    },
    /** A token under this policy and the default one. */
    async tokenFor(text, fields = {}) {
      return (await api("POST", "auth/token/create", { policies: [await policy(text)], ...fields })).auth.client_token;
    },
    /** The token of a new person, who has an entity. */
    async person(policies) {
      await request("POST", "sys/auth/userpass", { type: "userpass" });
      const [name, password] = [unique("person"), unique("password")];
      await api("POST", `auth/userpass/users/${name}`, { password, token_policies: policies });
      const { auth } = await api("POST", `auth/userpass/login/${name}`, { password });
      return { token: auth.client_token, entity: auth.entity_id };
    },
    /** A new AppRole on a mount of its own: the flags and variables that log in to it. */
    async approle(role) {
      const mount = unique("approle");
      await api("POST", `sys/auth/${mount}`, { type: "approle" });
      await api("POST", `auth/${mount}/role/ci`, role);
      const env = {
        VAULT_TOKEN: "",
        VAULT_ROLE_ID: (await api("GET", `auth/${mount}/role/ci/role-id`)).data.role_id,
        VAULT_SECRET_ID: (await api("POST", `auth/${mount}/role/ci/secret-id`)).data.secret_id,
      };
      return { mount, env, flags: ["--auth=approle", `--auth-mount=${mount}`] };
    },
    tokenCount: async () => (await api("GET", "auth/token/accessors?list=true")).data.keys.length,
    read: async (mount, key) => (await request("GET", `${mount}/data/${key}`)).data?.data ?? undefined,
    write: (mount, key, data) => api("POST", `${mount}/data/${key}`, { data }),
  };
}

/** Policy text from `{ path: [capabilities] }`. */
export const grants = (table) =>
  Object.entries(table)
    .map(([path, capabilities]) => `path "${path}" { capabilities = ${JSON.stringify(capabilities)} }`)
    .join("\n");

/**
 * A throw-away Vault on loopback. `config` is more HCL for it. `listeners` names further TLS listeners, each with its
 * `certFile`, `keyFile` and any `more` HCL; the result's `urls` has their addresses under the same names.
 */
export async function startVault(options) {
  // Another test may take a free port before Vault does.
  return launchVault(options).catch(() => launchVault(options));
}

async function launchVault({ version = "vault", tls = true, config = "", listeners = {} } = {}) {
  const folder = scratchFolder();
  const token = `root-${crypto.randomUUID()}`;
  const address = `127.0.0.1:${freePort()}`;
  const urls = {};
  for (const [name, { certFile, keyFile, more = "" }] of Object.entries(listeners)) {
    const host = `127.0.0.1:${freePort()}`;
    urls[name] = `https://${host}`;
    config += `\nlistener "tcp" {\naddress = "${host}"\ncluster_address = "127.0.0.1:${freePort()}"\n`;
    config += `tls_cert_file = "${certFile}"\ntls_key_file = "${keyFile}"\n${more}\n}\n`;
  }
  await Bun.write(join(folder, "extra.hcl"), config);
  const mode = tls ? ["-dev-tls", `-dev-tls-cert-dir=${folder}`] : ["-dev"];
  const log = Bun.file(join(folder, "log"));
  let exited = false;
  const stop = startServer(
    [
      await tool(version),
      "server",
      ...mode,
      "-dev-no-store-token",
      `-dev-listen-address=${address}`,
      `-config=${folder}/extra.hcl`,
    ],
    {
      env: { HOME: folder, VAULT_DEV_ROOT_TOKEN_ID: token, SystemRoot: process.env.SystemRoot },
      stderr: log,
      onExit() {
        exited = true;
      },
    },
  );
  const url = `${tls ? "https" : "http"}://${address}`;
  const caFile = tls ? join(folder, "vault-ca.pem") : undefined;
  const client = await waitFor("Vault", async () => {
    if (exited) return true;
    const attempt = vaultApi(url, token, tls ? { ca: await Bun.file(caFile).text() } : undefined);
    await attempt.api("GET", "secret/config");
    return attempt;
  });
  if (exited) throw new Error(`Vault did not start:\n${await log.text()}`);
  return {
    ...client,
    caFile,
    urls,
    stop,
    env: { VAULT_ADDR: url, VAULT_TOKEN: token, ...(tls && { VAULT_CACERT: caFile }) },
  };
}
