import * as v from "valibot";
import { Failure } from "../../core/failure.ts";
import { matching } from "../../core/http.ts";
import type { Secret } from "../../core/secret.ts";
import { Memo } from "../framework/memo.ts";
import type { Attributes } from "../framework/schema.ts";
import { someWords, wholeNumber } from "../framework/validate.ts";
import type { Context } from "../token/context.ts";
import { Api, bearer, path } from "../token/issuer/api.ts";
import { hasExpired, isSameToken, minted, optionalTime, plaintext, time, tokenId } from "../token/issuer/replies.ts";
import { checkId, defineService, lifetimeInDays } from "../token/issuer/service.ts";
import { CONNECTION_SETTINGS, httpsUnlessGiven, missing, secretSetting, setting } from "../token/issuer/settings.ts";

const SETTINGS = {
  domain: { type: "string", description: "The tenant's domain. Defaults to `AUTH0_DOMAIN`." },
  api_token: {
    type: "string",
    sensitive: true,
    description: "A Management API token, in the place of a client. Defaults to `AUTH0_API_TOKEN`.",
  },
  client_id: {
    type: "string",
    description: "A client with the three `scim_token` scopes. Defaults to `AUTH0_CLIENT_ID`.",
  },
  client_secret: { type: "string", sensitive: true, description: "Defaults to `AUTH0_CLIENT_SECRET`." },
  audience: { type: "string", description: "Needed with a custom domain. Defaults to `AUTH0_AUDIENCE`." },
  ...CONNECTION_SETTINGS,
} as const satisfies Attributes;

const list = v.array(v.object({ token_id: tokenId, created_at: time, valid_until: optionalTime }));
const newToken = v.object({ token: plaintext, created_at: time, valid_until: optionalTime });

const tokensOf = (connection: string): string => path`/api/v2/connections/${connection}/scim-configuration/tokens`;
const tokenPath = (connection: string, id: string): string => tokensOf(connection) + path`/${id}`;

async function openApi(context: Context): Promise<Api> {
  const given = context.settings(SETTINGS, "auth0");
  const baseUrl = httpsUnlessGiven(
    setting(context, given.domain, "AUTH0_DOMAIN") ?? missing("auth0.domain", "AUTH0_DOMAIN"),
  );
  const settings = { address: "auth0.domain or AUTH0_DOMAIN", credential: "the Auth0 client or API token" };
  const connection = { ...given, name: "Auth0", baseUrl, settings };

  async function logIn(): Promise<Secret> {
    const id =
      setting(context, given.client_id, "AUTH0_CLIENT_ID") ??
      missing("auth0.client_id", "AUTH0_API_TOKEN or AUTH0_CLIENT_ID");
    const secret =
      secretSetting(context, given.client_secret, "AUTH0_CLIENT_SECRET") ??
      missing("auth0.client_secret", "AUTH0_CLIENT_SECRET");
    const anonymous = await Api.open(connection, context);
    const audience = setting(context, given.audience, "AUTH0_AUDIENCE") ?? `${anonymous.address}/api/v2/`;
    const grant = { grant_type: "client_credentials", client_id: id, client_secret: secret, audience };
    const reply = await anonymous.call("POST", "/oauth/token", grant, { repeatable: true });
    return reply.body(200, v.object({ access_token: plaintext }), {
      403: "Check the audience, and that the client may use the Management API.",
    }).access_token;
  }

  // A client in the configuration outranks a token in the environment.
  const clientIsConfigured = !given.api_token && (given.client_id || given.client_secret);
  const token = clientIsConfigured ? undefined : secretSetting(context, given.api_token, "AUTH0_API_TOKEN");
  return Api.open({ ...connection, authorization: bearer(token ?? (await logIn())) }, context);
}

type Listed = v.InferOutput<typeof list>[number] & { valid: boolean };

async function listTokens(api: Api, connection: string): Promise<Listed[]> {
  const reply = await api.call("GET", tokensOf(connection));
  if (matching(reply, 404, v.object({ errorCode: v.literal("inexistent_connection") }))) return [];
  // A wrong address gives the same bare 404 as a connection whose SCIM was turned off.
  const tokens = reply.body(200, list, {
    404: "Check the domain. If SCIM was turned off for the connection, remove this resource with `tofu state rm`.",
  });
  return tokens.map((token) => ({ ...token, valid: !hasExpired(token.valid_until, reply) }));
}

export const auth0 = defineService({
  resource: "sealed_auth0_scim_token",
  description: "A SCIM token for an Auth0 connection. A connection holds at most two.",
  checkedAgainst: "a stand-in written from the API's documentation",
  revokeHint: "in the connection's Provisioning settings.",
  settings: { auth0: { type: "object", description: "For `sealed_auth0_scim_token`.", attributes: SETTINGS } },
  attributes: {
    connection_id: {
      type: "string",
      description: "A connection that has SCIM turned on.",
      required: true,
      check: checkId,
    },
    scopes: { type: "set", description: "Such as `get:users`. If omitted, Auth0 decides.", check: someWords },
    expires_in_days: {
      type: "number",
      description: "From 1 to 3650. If omitted, the token never expires.",
      check: wholeNumber(1, 3650),
    },
  },
  parentArguments: ["connection_id"],
  parent: (args) => args.connection_id,
  lifetime: lifetimeInDays,

  async connect(context) {
    const api = await openApi(context);
    const revokeCommand = (connection: string, id: string) =>
      api.deleteCommand(tokenPath(connection, id), "AUTH0_API_TOKEN");
    const lists = new Memo<string, Listed[]>();

    return {
      address: api.address,
      async mint({ connection_id: connection, scopes, expires_in_days: days }) {
        const reply = await api.call("POST", tokensOf(connection), {
          scopes: scopes ?? undefined,
          token_lifetime: days === null ? undefined : days * 86_400,
        });
        if (reply.status === 409) {
          const holders = await listTokens(api, connection).catch(() => []);
          const lines = holders.map(
            (held) =>
              `  # made at ${held.created_at}, valid until ${held.valid_until ?? "revoked"}\n  ${revokeCommand(connection, held.token_id)}`,
          );
          throw new Failure(
            `The connection ${connection} has no room for another token (HTTP 409).`,
            ["Revoke one that is not in use, then apply again.", ...lines].join("\n"),
          );
        }
        const hints = {
          400: "Check scopes and expires_in_days.",
          404: "Check connection_id, and that the connection has SCIM turned on.",
        };
        const { token_id: id } = reply.body(201, v.object({ token_id: tokenId }), hints);
        return minted(id, reply.json, newToken, (made) => ({
          secret: made.token,
          createdAt: made.created_at,
          expiresAt: made.valid_until,
        }));
      },
      async find(token) {
        const pick = (tokens: Listed[]) => tokens.find(({ token_id: id }) => id === token.id);
        const listed = await lists.find(token.parent, () => listTokens(api, token.parent), pick);
        if (!listed || !isSameToken(token, { createdAt: listed.created_at })) return null;
        return { valid: listed.valid, expiresAt: listed.valid_until };
      },
      async revoke({ parent: connection, id }) {
        const reply = await api.call("DELETE", tokenPath(connection, id));
        const gone =
          reply.status === 404 && !(await listTokens(api, connection)).some((token) => token.token_id === id);
        if (reply.status !== 204 && !gone) throw reply.failure();
      },
      // These tokens have no name to carry a marker.
      marks: false,
      async suspects({ connection_id: connection }) {
        return (await listTokens(api, connection)).map(({ token_id: id, created_at: createdAt }) => ({
          id,
          createdAt,
          ours: false,
        }));
      },
      revokeCommand: ({ parent, id }) => revokeCommand(parent, id),
    };
  },
});
