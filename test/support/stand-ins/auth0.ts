import { STATUS_CODES } from "node:http";
import { bearer, DAY, json, noContent, randomHex, serve, TokenStore, timestamp } from "./token-store.ts";

const MAX_TOKENS = 2;
const LIFETIME_FLOOR_SECONDS = 900;
const DEFAULT_SCOPES = ["get:users", "post:users", "put:users", "patch:users", "delete:users"];

const error = (statusCode, message, errorCode) =>
  json(statusCode, { statusCode, error: STATUS_CODES[statusCode], message, errorCode });
const invalid = (reason) => error(400, `Payload validation error: ${reason}`, "invalid_body");
const notFound = () => error(404, "Not Found");
const oauthError = (status, error, description) => json(status, { error, error_description: description });

const isScopeList = (scopes) =>
  Array.isArray(scopes) && scopes.length > 0 && scopes.every((scope) => typeof scope === "string");
const isLifetime = (seconds) => seconds === null || (Number.isInteger(seconds) && seconds > LIFETIME_FLOOR_SECONDS);

const show = ({ id, scopes, createdAt, expiresAt }) => ({
  token_id: id,
  scopes,
  created_at: timestamp(createdAt),
  valid_until: expiresAt === null ? undefined : timestamp(expiresAt),
});

/**
 * Auth0's SCIM tokens and its client-credentials exchange. Auth0 does not say what becomes of an expired token,
 * so this takes the harder case: it stays listed and counts toward the limit until it is deleted.
 */
export function startAuth0({ now = Date.now } = {}) {
  const store = new TokenStore(now);
  const credential = `eyJ${randomHex(64)}`;
  const clientId = randomHex(32);
  const clientSecret = randomHex(64);

  const listed = (connection) => store.tokensOf(connection).filter((record) => !record.revoked);
  const inConnection = (handle) => (call) =>
    store.parents.has(call.connection)
      ? handle(call)
      : error(404, "The connection does not exist", "inexistent_connection");

  function exchange({ url, body }) {
    if (body?.grant_type !== "client_credentials") return oauthError(403, "unauthorized_client", "Grant not allowed");
    if (body.client_id !== clientId || body.client_secret !== clientSecret) {
      return oauthError(401, "access_denied", "Unauthorized");
    }
    // A real tenant's audience is always https, which this server is not, so either scheme will do.
    if (![`https://${url.host}/api/v2/`, `${url.origin}/api/v2/`].includes(body.audience)) {
      return oauthError(403, "access_denied", `Service not enabled within domain: ${body.audience}`);
    }
    const scope = "create:scim_token read:scim_token delete:scim_token";
    return json(200, { access_token: credential, token_type: "Bearer", expires_in: DAY / 1000, scope });
  }

  function createToken({ connection, body }) {
    if (!body) return invalid("the body must be a JSON object");
    const { scopes = DEFAULT_SCOPES, token_lifetime: seconds = null, ...rest } = body;
    const [unknown] = Object.keys(rest);
    if (unknown) return invalid(`additional properties not allowed: ${unknown}`);
    if (!isScopeList(scopes)) return invalid("scopes must hold at least one string");
    if (!isLifetime(seconds)) return invalid(`token_lifetime must be greater than ${LIFETIME_FLOOR_SECONDS}`);
    if (listed(connection).length >= MAX_TOKENS) return error(409, "The connection has too many SCIM tokens");
    const id = `tok_${randomHex(16)}`;
    const token = `${id}.${randomHex(64)}`;
    const createdAt = now();
    const expiresAt = seconds === null ? null : createdAt + seconds * 1000;
    return json(201, { ...show(store.mint({ id, parent: connection, token, scopes, createdAt, expiresAt })), token });
  }

  const listTokens = ({ connection }) => json(200, listed(connection).map(show));

  function deleteToken({ connection, id }) {
    const record = store.find(connection, id);
    if (!record || record.revoked) return notFound();
    record.revoked = true;
    return noContent();
  }

  function guard({ url, headers }) {
    if (url.pathname.startsWith("/api/v2/") && bearer(headers) !== credential) return error(401, "Invalid token");
  }

  const routes = {
    "POST /oauth/token": exchange,
    "POST /api/v2/connections/:connection/scim-configuration/tokens": inConnection(createToken),
    "GET /api/v2/connections/:connection/scim-configuration/tokens": inConnection(listTokens),
    "DELETE /api/v2/connections/:connection/scim-configuration/tokens/:id": inConnection(deleteToken),
  };

  return {
    ...serve({ now, guard, routes, unknownRoute: notFound }),
    ...store.controls(),
    credential,
    clientId,
    clientSecret,
    addParentAs: (id) => store.addParent(id),
    addParent: () => store.addParent(`con_${randomHex(16)}`),
  };
}
