import {
  bearer,
  DAY,
  json,
  neverCall,
  noContent,
  paginate,
  randomHex,
  serve,
  TokenStore,
  timestamp,
} from "./token-store.ts";

const ACCESS_LEVELS = [10, 15, 20, 25, 30, 40, 50];
const MAINTAINER = 40;
const MAX_LIFETIME_DAYS = 365;
const MAX_NAME_LENGTH = 255;
const SCOPES = [
  ...["api", "read_api", "create_runner", "manage_runner", "ai_features", "k8s_proxy", "self_rotate"],
  ...["repository", "registry", "virtual_registry", "observability"].flatMap((on) => [`read_${on}`, `write_${on}`]),
];
const KINDS = {
  projects: { noun: "project", missing: "404 Project Not Found", pathPrefix: "acme/app" },
  groups: { noun: "group", missing: "404 Group Not Found", pathPrefix: "acme/unit" },
};

// The framework reports under `error`, and GitLab's own code under `message`.
const badParameter = (error) => json(400, { error });
const unknownRoute = () => json(404, { error: "404 Not Found" });
const refusal = (reason) => json(400, { message: `400 Bad request - ${reason}` });

const dateOf = (ms) => timestamp(ms).slice(0, 10);

/**
 * GitLab's project and group access tokens. Revoked and expired tokens stay readable and listed. With `dropsRevoked`,
 * a revoked one is deleted, as in older releases.
 */
export function startGitlab({ now = Date.now, dropsRevoked = false } = {}) {
  const zone = { hoursFromUtc: 0 };
  const store = new TokenStore(now);
  const credential = `glpat-${randomHex(20)}`;
  const oauthToken = randomHex(64);
  let parentCount = 0;

  // A parent is stored under its first path, which a rename leaves as it is.
  function addParent(kind = "projects", path = `${KINDS[kind].pathPrefix}-${parentCount + 1}`) {
    return store.addParent(path, { kind, path, number: String(++parentCount) });
  }

  const show = (record) => ({
    id: Number(record.id),
    name: record.name,
    description: record.description,
    scopes: record.scopes,
    access_level: record.accessLevel,
    active: store.isValid(record),
    revoked: record.revoked,
    created_at: timestamp(record.createdAt),
    expires_at: dateOf(record.expiresAt),
    last_used_at: null,
    user_id: 1000 + Number(record.id),
  });

  const withParent = (handle) => (call) => {
    if (!Object.hasOwn(KINDS, call.kind)) return unknownRoute();
    const parents = [...store.parents.values()].filter(({ kind }) => kind === call.kind);
    const found = parents.find(({ path, number }) => [path, number].includes(call.parent));
    if (found) return handle({ ...call, parent: found.id });
    // Only a project's old path is followed.
    const moved = call.kind === "projects" && parents.find(({ id }) => id === call.parent);
    if (!moved) return json(404, { message: KINDS[call.kind].missing });
    if (call.method !== "GET") return json(405, { message: "Non GET methods are not allowed for moved projects" });
    const location = call.url.href.replace(encodeURIComponent(call.parent), moved.number);
    return new Response("This resource has been moved permanently.", { status: 301, headers: { location } });
  };
  const withToken = (handle) =>
    withParent(({ kind, parent, id }) => {
      const record = store.find(parent, id);
      if (record && !(dropsRevoked && record.revoked)) return handle(record);
      return json(404, {
        message: `404 Could not find ${KINDS[kind].noun} access token with token_id: ${id} Not Found`,
      });
    });

  function createToken({ parent, body }) {
    const latest = dateOf(now() + zone.hoursFromUtc * 3_600_000 + MAX_LIFETIME_DAYS * DAY);
    const { name, scopes, description = null, access_level: accessLevel = MAINTAINER } = body ?? {};
    const date = body?.expires_at ?? latest;
    // A token ends as its expiry date begins, in UTC.
    const expiresAt = Date.parse(`${date}T00:00:00Z`);
    if (typeof name !== "string") return badParameter("name is missing");
    if (!Array.isArray(scopes)) return badParameter("scopes is missing");
    if (!scopes.every((scope) => SCOPES.includes(scope))) return badParameter("scopes does not have a valid value");
    if (!ACCESS_LEVELS.includes(accessLevel)) return badParameter("access_level does not have a valid value");
    if (Number.isNaN(expiresAt)) return badParameter("expires_at is invalid");
    if (name.trim() === "") return refusal("Name can't be blank");
    if ([...name].length > MAX_NAME_LENGTH) {
      return refusal(`Name is too long (maximum is ${MAX_NAME_LENGTH} characters)`);
    }
    if (scopes.length === 0) return refusal("Scopes can't be blank");
    if (date > latest) return refusal(`Expiration date must be before ${latest}`);
    const id = String(store.tokens.size + 1);
    const token = `glpat-${randomHex(20)}`;
    const record = store.mint({ id, parent, token, name, description, scopes, accessLevel, expiresAt });
    return json(201, { ...show(record), token });
  }

  function listTokens({ parent, url }) {
    const { state, search = "", page: number, per_page: size } = Object.fromEntries(url.searchParams);
    if (state && !["active", "inactive"].includes(state)) return badParameter("state does not have a valid value");
    const records = store
      .tokensOf(parent)
      .filter((record) => record.name.toLowerCase().includes(search.toLowerCase()))
      .filter((record) => !state || store.isValid(record) === (state === "active"));
    const page = paginate(records, number, size);
    const nextUrl = new URL(url);
    nextUrl.searchParams.set("page", page.next);
    return json(200, page.items.map(show), {
      "x-page": page.number,
      "x-per-page": page.size,
      "x-next-page": page.next ?? "",
      "x-total": records.length,
      ...(page.next && { link: `<${nextUrl}>; rel="next"` }),
    });
  }

  // Revoking twice succeeds twice.
  function revokeToken(record) {
    record.revoked = true;
    return noContent();
  }

  function guard({ headers }) {
    // PRIVATE-TOKEN takes only a personal access token, and a bearer header an OAuth token too.
    const given = headers.get("private-token") ?? bearer(headers);
    if (given !== credential && bearer(headers) !== oauthToken) return json(401, { message: "401 Unauthorized" });
  }

  const routes = {
    "GET /api/v4/:kind/:parent": withParent(({ parent }) =>
      json(200, { id: Number(store.parents.get(parent).number) }),
    ),
    "POST /api/v4/:kind/:parent/access_tokens": withParent(createToken),
    "GET /api/v4/:kind/:parent/access_tokens": withParent(listTokens),
    "GET /api/v4/:kind/:parent/access_tokens/:id": withToken((record) => json(200, show(record))),
    "DELETE /api/v4/:kind/:parent/access_tokens/:id": withToken(revokeToken),
    "* /api/v4/:kind/:parent/access_tokens/:id/rotate": neverCall,
  };

  return {
    ...serve({ now, guard, routes, unknownRoute }),
    ...store.controls(),
    credential,
    oauthToken,
    zone,
    addParent,
    addParentAs: (path) => addParent("projects", path),
    renameParent(id, path) {
      store.parents.get(id).path = path;
    },
  };
}
