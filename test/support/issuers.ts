import { dirname } from "node:path";
import { tool } from "../../scripts/tools.ts";
import { keenauth } from "../../src/provider/keenauth/provider.ts";
import { sealed } from "../../src/provider/sealed/provider.ts";
import { startGitea } from "./gitea.ts";
import { mustRun, scratchFolder, unique } from "./process.ts";
import { startAuth0 } from "./stand-ins/auth0.ts";
import { startGitlab } from "./stand-ins/gitlab.ts";
import { startKeenauth } from "./stand-ins/keenauth.ts";
import { startTfe } from "./stand-ins/tfe.ts";

/** Adapts a stand-in. `parent` is the argument that names the token's parent. */
function standIn(start, { parent, args = {}, env }) {
  return ({ now }) => {
    const server = start({ now });
    return {
      ...server,
      server,
      env: (url) => env(url, server.credential),
      newArgs: () => ({ [parent]: server.addParent(), ...args }),
      live: (given) => server.live(given[parent]),
      revoke: (_, id) => server.revoke(id),
      removeParent: (given) => server.removeParent(given[parent]),
      restoreParent: (given) => server.addParentAs(given[parent]),
      plant(given, id) {
        server.addParentAs(given[parent]);
        server.plant(given[parent], id);
      },
    };
  };
}

/**
 * Each kind of token, for the contract suite. `start` gives the service and the test's own view of it, where
 * `plant` makes a token by hand, of a given id if the service allows.
 * `change` is a change of arguments, `respelt` two spellings of the same ones, and `lifetime` gives 60 days.
 */
export const ISSUERS = [
  {
    type: "keenauth_directory_token",
    provider: keenauth,
    tokenField: "token",
    places: 2,
    provesParentGone: true,
    change: { label: "Other" },
    respelt: [{}, { label: "Token", expires_in_days: 365 }],
    lifetime: { expires_in_days: 60 },
    start: standIn(startKeenauth, {
      parent: "directory_id",
      env: (url, key) => ({ KEENAUTH_BASE_URL: url, KEENAUTH_API_KEY: key }),
    }),
  },
  {
    type: "sealed_approle_secret_id",
    provider: sealed,
    tokenField: "secret_id",
    marked: true,
    provesParentGone: true,
    change: { metadata: { team: "other" } },
    respelt: [
      { ttl: "2h", cidr_list: ["127.0.0.0/8", "192.0.2.0/24"] },
      { ttl: "7200", cidr_list: ["192.0.2.0/24", "127.0.0.0/8"], mount: "/auth/approle/", metadata: {} },
    ],
    lifetime: { ttl: "60d" },
    async start({ vault }) {
      await vault.request("POST", "sys/auth/approle", { type: "approle", config: { max_lease_ttl: "9000h" } });
      const role = ({ role_name: name }) => `auth/approle/role/${name}`;
      return {
        credential: vault.token,
        env: () => ({}),
        async newArgs() {
          const args = { role_name: unique("role") };
          await vault.api("POST", role(args), { token_type: "batch" });
          return args;
        },
        live: async (args) => (await vault.request("GET", `${role(args)}/secret-id?list=true`)).data?.keys ?? [],
        async works(token, args) {
          // A look-up first, since failed logins would lock the role.
          if ((await vault.request("POST", `${role(args)}/secret-id/lookup`, { secret_id: token })).status !== 200) {
            return false;
          }
          const { role_id } = (await vault.api("GET", `${role(args)}/role-id`)).data;
          return (await vault.request("POST", "auth/approle/login", { role_id, secret_id: token })).status === 200;
        },
        revoke: (args, id) => vault.api("POST", `${role(args)}/secret-id-accessor/destroy`, { secret_id_accessor: id }),
        removeParent: (args) => vault.api("DELETE", role(args)),
        restoreParent: (args) => vault.api("POST", role(args), { token_type: "batch" }),
        async plant(args) {
          await vault.api("POST", role(args), {});
          await vault.api("POST", `${role(args)}/secret-id`, {});
        },
        stop() {},
      };
    },
  },
  {
    type: "sealed_gitea_token",
    provider: sealed,
    tokenField: "sha1",
    marked: true,
    provesParentGone: true,
    change: { name: "other" },
    respelt: [{ scopes: ["read:user", "read:issue"] }, { scopes: ["read:issue", "read:user"] }],
    async start() {
      const gitea = await startGitea();
      return {
        ...gitea,
        credential: gitea.password,
        env: (url) => ({ GITEA_BASE_URL: url, GITEA_USERNAME: gitea.username, GITEA_PASSWORD: gitea.password }),
        newArgs: async () => ({ username: await gitea.addUser(), name: "ci", scopes: ["read:user"] }),
        async live({ username }) {
          const { status, body } = await gitea.api("GET", `users/${username}/tokens?limit=50`);
          return status === 404 ? [] : body.map(({ id }) => String(id));
        },
        works: async (token) => (await gitea.api("GET", "user", undefined, `token ${token}`)).status === 200,
        revoke: ({ username }, id) => gitea.api("DELETE", `users/${username}/tokens/${id}`),
        removeParent: ({ username }) => gitea.api("DELETE", `admin/users/${username}`),
        restoreParent: ({ username }) => gitea.addUser(username),
        // Ids count up, so tokens are made until one has this id or a later one.
        async plant({ username }, id) {
          await gitea.addUser(username);
          for (;;) {
            const { body } = await gitea.api("POST", `users/${username}/tokens`, { name: "ci", scopes: ["read:user"] });
            if (body.id >= Number(id)) return;
            await gitea.api("DELETE", `users/${username}/tokens/${body.id}`);
          }
        },
      };
    },
  },
  {
    type: "sealed_tfe_team_token",
    provider: sealed,
    tokenField: "token",
    marked: true,
    change: { description: "Other" },
    respelt: [{}, { expires_in_days: 365 }],
    lifetime: { expires_in_days: 60 },
    start: standIn(startTfe, { parent: "team_id", env: (url, token) => ({ TFE_HOSTNAME: url, TFE_TOKEN: token }) }),
  },
  {
    type: "sealed_gitlab_access_token",
    provider: sealed,
    tokenField: "token",
    marked: true,
    change: { access_level: "developer" },
    respelt: [
      { scopes: ["read_api", "read_repository"] },
      { scopes: ["read_repository", "read_api"], access_level: "20" },
    ],
    lifetime: { expires_in_days: 60 },
    start: standIn(startGitlab, {
      parent: "project",
      args: { name: "ci", scopes: ["read_api"], access_level: "reporter" },
      env: (url, token) => ({ GITLAB_BASE_URL: `${url}/api/v4/`, GITLAB_TOKEN: token }),
    }),
  },
  {
    type: "sealed_auth0_scim_token",
    provider: sealed,
    tokenField: "token",
    places: 2,
    provesParentGone: true,
    change: { scopes: ["get:users"] },
    respelt: [{ scopes: ["get:users", "post:users"] }, { scopes: ["post:users", "get:users"] }],
    lifetime: { expires_in_days: 60 },
    start: standIn(startAuth0, {
      parent: "connection_id",
      env: (url, token) => ({ AUTH0_DOMAIN: url, AUTH0_API_TOKEN: token }),
    }),
  },
];

export const issuer = (type) => ISSUERS.find((entry) => entry.type === type);

/** Keenauth's own command line cannot be had, so this stands in for its one command that errors give. */
const KEENAUTH_CLI =
  'keenauth() { curl -fsS -X DELETE -H "Authorization: Bearer $KEENAUTH_API_KEY" "$KEENAUTH_BASE_URL/v1/directories/$4/tokens/$5"; }';

/** The line of an error that revokes this token, if it has one. */
export function revokeCommandIn(message, id) {
  return message.split("\n").find((line) => new RegExp(`^ +(keenauth|vault|curl|echo) .*[ /=]${id}$`).test(line));
}

/** Runs such a line as its reader would. Only Gitea's asks for a password. */
export async function runRevokeCommand(command, env) {
  const PATH = `${dirname(await tool("vault"))}:${process.env.PATH}`;
  await mustRun(["sh", "-c", `${KEENAUTH_CLI}\n${command}`], {
    env: { ...env, PATH, HOME: scratchFolder() },
    input: `${env.GITEA_PASSWORD}\n`,
  });
}
