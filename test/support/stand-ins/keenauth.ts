import { bearer, DAY, json, noContent, randomHex, serve, TokenStore, timestamp } from "./token-store.ts";

const MAX_VALID_TOKENS = 2;

const error = (status, code, message, headers = {}) => json(status, { error: { code, message } }, headers);
const invalid = (message) => error(400, "invalid_request", message);
const unauthorized = () => error(401, "unauthorized", "The bearer token is not valid.");
const notFound = (what) => error(404, "not_found", `No such ${what}.`);

const isName = (name) => typeof name === "string" && name.trim() !== "";
const isLabel = (label) => typeof label === "string" && /^\P{Cc}{1,100}$/u.test(label) && label === label.trim();
const isLifetime = (days) => Number.isInteger(days) && days >= 30 && days <= 730;

const showDirectory = ({ id, name, createdAt }) => ({ id, name, created_at: timestamp(createdAt) });
const showToken = ({ id, name, createdAt, expiresAt }) => ({
  id,
  label: name,
  created_at: timestamp(createdAt),
  expires_at: timestamp(expiresAt),
});

/** Keenauth's directories and their SCIM tokens. Keenauth publishes no API: this is the one the provider assumes. */
export function startKeenauth({ now = Date.now } = {}) {
  const store = new TokenStore(now);
  const credential = `ka_key_${randomHex(32)}`;
  const throttle = { count: 0, retryAfter: 0 };

  const addParent = (name = "Directory") => store.addParent(`dir_${randomHex(16)}`, { name, createdAt: now() });
  const inDirectory = (handle) => (call) => {
    const directory = store.parents.get(call.directory);
    return directory ? handle(directory, call) : notFound("directory");
  };

  function guard({ url, headers }) {
    if (throttle.count > 0) {
      throttle.count--;
      return error(429, "rate_limited", "Too many requests.", { "retry-after": String(throttle.retryAfter) });
    }
    if (!url.pathname.startsWith("/scim/") && bearer(headers) !== credential) return unauthorized();
  }

  function createDirectory({ body }) {
    if (!isName(body?.name)) return invalid("name is required.");
    return json(201, showDirectory(store.parents.get(addParent(body.name))));
  }

  function renameDirectory(directory, { body }) {
    if (!isName(body?.name)) return invalid("name is required.");
    directory.name = body.name;
    return json(200, showDirectory(directory));
  }

  function deleteDirectory({ id }) {
    store.removeParent(id);
    return noContent();
  }

  function createToken(directory, { body }) {
    if (!body) return invalid("The body must be a JSON object.");
    const { label = "Token", expires_in_days: days = 365 } = body;
    if (!isLabel(label)) return invalid("label must be 1 to 100 characters, with no control character or outer space.");
    if (!isLifetime(days)) return invalid("expires_in_days must be a whole number from 30 to 730.");
    if (store.validTokensOf(directory.id).length >= MAX_VALID_TOKENS) {
      return error(409, "token_limit", `A directory has at most ${MAX_VALID_TOKENS} valid tokens.`);
    }
    const createdAt = now();
    const record = store.mint({
      id: `tok_${randomHex(16)}`,
      parent: directory.id,
      token: `ka_scim_${randomHex(48)}`,
      name: label,
      createdAt,
      expiresAt: createdAt + days * DAY,
    });
    return json(201, { ...showToken(record), token: record.token });
  }

  const listTokens = ({ id }) => json(200, { data: store.validTokensOf(id).map(showToken) });

  function deleteToken(directory, { id }) {
    const record = store.find(directory.id, id);
    if (!record || !store.isValid(record)) return notFound("token");
    record.revoked = true;
    return noContent();
  }

  function listUsers({ directory, headers }) {
    if (store.authenticate(bearer(headers))?.parent !== directory) return unauthorized();
    return json(200, {
      schemas: ["urn:ietf:params:scim:api:messages:2.0:ListResponse"],
      totalResults: 0,
      Resources: [],
    });
  }

  const routes = {
    "POST /v1/directories": createDirectory,
    "GET /v1/directories/:directory": inDirectory((directory) => json(200, showDirectory(directory))),
    "PATCH /v1/directories/:directory": inDirectory(renameDirectory),
    "DELETE /v1/directories/:directory": inDirectory(deleteDirectory),
    "POST /v1/directories/:directory/tokens": inDirectory(createToken),
    "GET /v1/directories/:directory/tokens": inDirectory(listTokens),
    "DELETE /v1/directories/:directory/tokens/:id": inDirectory(deleteToken),
    "GET /scim/v2/:directory/Users": listUsers,
  };

  return {
    // Not Keenauth's error body: a wrong address must not pass for a missing directory.
    ...serve({ now, guard, routes, unknownRoute: () => new Response("Not Found", { status: 404 }) }),
    ...store.controls(),
    credential,
    addParent,
    addParentAs: (id) => store.addParent(id, { name: "Directory", createdAt: now() }),
    /** The next `count` requests answer 429 and do nothing. */
    rateLimit(count, retryAfter = 0) {
      Object.assign(throttle, { count, retryAfter });
    },
  };
}
