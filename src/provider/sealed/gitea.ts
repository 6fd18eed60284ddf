import * as v from "valibot";
import { Failure } from "../../core/failure.ts";
import { serverTime } from "../../core/http.ts";
import { Secret } from "../../core/secret.ts";
import { shellWord } from "../../core/text.ts";
import { timestamp } from "../../core/time.ts";
import { Memo } from "../framework/memo.ts";
import type { Attributes } from "../framework/schema.ts";
import { plainText, someWords } from "../framework/validate.ts";
import { Api, path } from "../token/issuer/api.ts";
import type { TokenRef } from "../token/issuer/issuer.ts";
import { isSameToken, markerIn, minted, plaintext, tokenId } from "../token/issuer/replies.ts";
import { checkId, defineService, sameName } from "../token/issuer/service.ts";
import { CONNECTION_SETTINGS, missing, secretSetting, setting } from "../token/issuer/settings.ts";
import {
  confirmAccess,
  currentName,
  findUser,
  type Listing,
  listTokens,
  notFound,
  requireWhole,
  tokensOf,
  type User,
} from "./gitea-api.ts";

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

const tokenPath = ({ parent, id }: TokenRef): string => tokensOf(parent) + path`/${id}`;

export const gitea = defineService({
  resource: "sealed_gitea_token",
  description: "A Gitea user's access token. It never expires, so rotate it with `rotate_after_days`.",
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
  parentArguments: ["username"],
  parent: (args) => args.username.toLowerCase(),
  lifetime: () => "never",

  async connect(context) {
    const given = context.settings(SETTINGS, "gitea");
    const baseUrl = setting(context, given.base_url, "GITEA_BASE_URL") ?? missing("gitea.base_url", "GITEA_BASE_URL");
    const login = setting(context, given.username, "GITEA_USERNAME") ?? missing("gitea.username", "GITEA_USERNAME");
    const password =
      secretSetting(context, given.password, "GITEA_PASSWORD") ?? missing("gitea.password", "GITEA_PASSWORD");
    const authorization = new Secret(`Basic ${Buffer.from(`${login}:${password.reveal()}`).toString("base64")}`);
    const settings = { address: "gitea.base_url or GITEA_BASE_URL", credential: "gitea.password or GITEA_PASSWORD" };
    const api = await Api.open({ ...given, name: "Gitea", baseUrl, settings, authorization }, context);

    const users = new Memo<string, User | null>();
    const userOf = (name: string) => users.get(name, () => findUser(api, name));
    const parentId = async (name: string) => (await userOf(name))?.id ?? null;
    const listings = new Memo<string, Listing>();

    async function lookUp(user: string, id: string) {
      const list = () => listTokens(api, user);
      const listed = await listings.find(user, list, ({ tokens }) => tokens.get(id));
      if (!listed) requireWhole(await listings.get(user, list), user);
      return listed;
    }

    return {
      address: api.address,
      parentId,
      async mint({ username, name, scopes }, marker) {
        const current = (await userOf(username.toLowerCase()))?.login ?? username;
        if (!sameName(current, username))
          throw new Failure(`${username} was renamed to ${current}.`, "Correct username.");
        const reply = await api.call("POST", tokensOf(username), { name: `${name}-${marker}`, scopes });
        const { id } = reply.body(201, v.object({ id: tokenId }), {
          400: "Check scopes, such as read:repository.",
          404: "Check username.",
        });
        // The reply's created_at is the year 1.
        const createdAt = timestamp(serverTime(reply) ?? context.environment.now());
        return minted(id, reply.json, v.object({ sha1: plaintext }), ({ sha1 }) => ({
          secret: sha1,
          createdAt,
          expiresAt: null,
        }));
      },
      async find(token) {
        let user: string | null = token.parent;
        let listed = await lookUp(user, token.id);
        if (!listed) {
          user = await currentName(api, await userOf(token.parent), token);
          if (user !== null && !sameName(user, token.parent)) listed = await lookUp(user, token.id);
        }
        const marker = listed && markerIn(listed.name);
        if (!user || !listed || !isSameToken(token, { marker, createdAt: listed.created_at })) return null;
        const userId = token.parentId ?? (await parentId(user).catch(() => null));
        return { valid: true, expiresAt: null, marker, parent: user, parentId: userId };
      },
      async revoke(token) {
        const reply = await api.call("DELETE", tokenPath(token));
        if (notFound(reply)) await confirmAccess(api, token.parent);
        else if (reply.status !== 204) throw reply.failure();
      },
      marks: true,
      async suspects({ username, name }, marker) {
        const listing = await listTokens(api, username);
        const found = listing.tokens.values().find((token) => token.name === `${name}-${marker}`);
        if (!found) requireWhole(listing, username);
        return found ? [{ id: found.id, ours: true }] : [];
      },
      revokeCommand: (token) =>
        `curl -fsS -X DELETE -u ${shellWord(login)} ${shellWord(api.address + tokenPath(token))}`,
    };
  },
});
