import * as v from "valibot";
import { Failure } from "../../core/failure.ts";
import { matching } from "../../core/http.ts";
import { mapInParallel } from "../../core/parallel.ts";
import { Secret } from "../../core/secret.ts";
import { shellWord } from "../../core/text.ts";
import { timestamp } from "../../core/time.ts";
import type { Attributes } from "../framework/schema.ts";
import { plainText, someWords } from "../framework/validate.ts";
import { Api, type ApiReply, CONNECTION_SETTINGS, missing, path, setting } from "../token/api.ts";
import { checkId, defineService, minted, plaintext, sameName, time, tokenId } from "../token/issuer.ts";

const SETTINGS = {
  base_url: { type: "string", description: "Gitea's address, without `/api/v1`. Defaults to `GITEA_BASE_URL`." },
  username: { type: "string", description: "The tokens' owner or an administrator. Defaults to `GITEA_USERNAME`." },
  password: {
    type: "string",
    sensitive: true,
    description: "Gitea manages tokens only under a password. Defaults to `GITEA_PASSWORD`.",
  },
  ...CONNECTION_SETTINGS,
} as const satisfies Attributes;

const PAGE_SIZE = 50;
const LIST_TRIES = 3;

const page = v.array(v.object({ id: tokenId, name: v.string(), created_at: time }));
type Listed = Map<string, v.InferOutput<typeof page>[number]>;

const tokensOf = (user: string): string => path`/api/v1/users/${user}/tokens`;

/** Gitea's own errors point to its API's documentation. */
const notFound = (reply: ApiReply): boolean =>
  matching(reply, 404, v.object({ message: v.string(), url: v.pipe(v.string(), v.endsWith("/api/swagger")) })) !==
  undefined;

/** Gitea also answers 404 for a user whom the caller may not see. Only the owner and administrators see every token. */
async function confirmAccess(api: Api, user: string): Promise<void> {
  const caller = (await api.call("GET", "/api/v1/user")).body(
    200,
    v.object({ login: v.string(), is_admin: v.boolean() }),
  );
  if (caller.is_admin || sameName(caller.login, user)) return;
  throw new Failure(
    `${caller.login} may not manage ${user}'s tokens.`,
    "Set GITEA_USERNAME to that user or an administrator.",
  );
}

/** There is no read by id, so a token is gone only if a whole list lacks it. One that shifted between pages may not be whole. */
async function listTokens(api: Api, user: string): Promise<Listed> {
  const fetchPage = (number: number) => api.call("GET", `${tokensOf(user)}?limit=${PAGE_SIZE}&page=${number}`);
  for (let tries = 0; tries < LIST_TRIES; tries++) {
    const first = await fetchPage(1);
    if (notFound(first)) return confirmAccess(api, user).then(() => new Map());
    const total = first.headers.get("x-total-count");
    // The server may cap a page below our limit.
    const size = first.body(200, page).length;
    const later = Array.from({ length: size && Math.ceil(Number(total) / size) - 1 }, (_, index) => index + 2);
    const replies = [first, ...(await mapInParallel(later, fetchPage))];
    const tokens: Listed = new Map(replies.flatMap((reply) => reply.body(200, page)).map((token) => [token.id, token]));
    if (replies.every((reply) => reply.headers.get("x-total-count") === String(tokens.size))) return tokens;
  }
  throw new Failure(`Gitea's list of ${user}'s tokens kept changing, or a proxy drops X-Total-Count.`, "Try again.");
}

export const gitea = defineService({
  resource: "sealed_gitea_token",
  description: "A Gitea user's access token. It never expires, so `rotate_before_days` is refused.",
  checkedAgainst: "a real Gitea",
  revokeHint: "in Gitea, under Settings, Applications.",
  settings: { gitea: { type: "object", description: "For `sealed_gitea_token`.", attributes: SETTINGS } },
  attributes: {
    username: {
      type: "string",
      description: "The token's owner.",
      required: true,
      check: checkId,
      same: sameName,
    },
    name: {
      type: "string",
      description: "Gitea shows it with a short suffix, so that old and new can overlap.",
      required: true,
      check: plainText(240),
    },
    scopes: { type: "set", description: "Such as `read:repository`.", required: true, check: someWords },
  },
  lifetime: () => "never",

  async connect(context) {
    const given = context.settings(SETTINGS, "gitea");
    const baseUrl = setting(context, given.base_url, "GITEA_BASE_URL") ?? missing("gitea.base_url", "GITEA_BASE_URL");
    const login = setting(context, given.username, "GITEA_USERNAME") ?? missing("gitea.username", "GITEA_USERNAME");
    const password = setting(context, given.password, "GITEA_PASSWORD") ?? missing("gitea.password", "GITEA_PASSWORD");
    const headers = {
      Authorization: new Secret(`Basic ${Buffer.from(`${login}:${password}`).toString("base64")}`),
    };
    const settings = { address: "gitea.base_url or GITEA_BASE_URL", credential: "gitea.password or GITEA_PASSWORD" };
    const api = await Api.open({ ...given, name: "Gitea", baseUrl, settings, headers }, context);

    return {
      async mint({ username, name, scopes }, marker) {
        const reply = await api.call("POST", tokensOf(username), { name: `${name}-${marker}`, scopes });
        const { id } = reply.body(201, v.object({ id: tokenId }), {
          400: "Check scopes, such as read:repository.",
          404: "Check username.",
        });
        // The reply's created_at is the year 1.
        const createdAt = timestamp(context.environment.now());
        return minted(id, reply.json, v.object({ sha1: plaintext }), ({ sha1 }) => ({
          secret: sha1,
          createdAt,
          expiresAt: null,
        }));
      },
      async inspect({ username }, id) {
        const tokens = await context.once(`Gitea tokens of ${username}`, () => listTokens(api, username));
        return tokens.has(id) ? { expiresAt: null } : null;
      },
      async revoke({ username }, id) {
        const reply = await api.call("DELETE", tokensOf(username) + path`/${id}`);
        if (notFound(reply)) await confirmAccess(api, username);
        else if (reply.status !== 204) throw reply.failure();
      },
      marks: true,
      async suspects({ username, name }, marker) {
        const tokens = [...(await listTokens(api, username)).values()].filter(
          (token) => token.name === `${name}-${marker}`,
        );
        return tokens.map(({ id, created_at: createdAt }) => ({ id, createdAt, ours: true }));
      },
      revokeCommand: ({ username }, id) =>
        `curl -fsS -X DELETE -u ${shellWord(login)} ${shellWord(api.address + tokensOf(username) + path`/${id}`)}`,
    };
  },
});
