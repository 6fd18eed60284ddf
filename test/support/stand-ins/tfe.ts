import {
  bearer,
  json,
  neverCall,
  noContent,
  paginate,
  randomHex,
  serve,
  TokenStore,
  timestamp,
} from "./token-store.ts";

const MEDIA_TYPE = "application/vnd.api+json";
const ORGANIZATION = "acme";

const reply = (status, body) => json(status, body, { "content-type": MEDIA_TYPE });
const error = (status, title, detail) => reply(status, { errors: [{ status: String(status), title, detail }] });
const invalid = (detail) => error(422, "invalid attribute", detail);
const notFound = () => error(404, "not found");

const showTeam = ({ id, name }) => ({
  id,
  type: "teams",
  attributes: { name, visibility: "secret", permissions: { "can-update-api-token": true } },
  relationships: { organization: { data: { id: ORGANIZATION, type: "organizations" } } },
});

const showToken = (record, token = null) => ({
  id: record.id,
  type: "authentication-tokens",
  attributes: {
    description: record.name,
    token,
    "created-at": timestamp(record.createdAt),
    "expired-at": record.expiresAt === null ? null : timestamp(record.expiresAt),
    "last-used-at": null,
  },
  relationships: { team: { data: { id: record.parent, type: "teams" } } },
});

/** HCP Terraform's team tokens. An expired token stays readable and keeps its description until it is deleted. */
export function startTfe({ now = Date.now } = {}) {
  const store = new TokenStore(now);
  const credential = `${randomHex(14)}.atlasv1.${randomHex(67)}`;
  const teamsByName = new Map();
  const hidden = new Set();

  function addParent(id = `team-${randomHex(16)}`) {
    const name = `crew-${randomHex(12)}`;
    store.addParent(id, { name, byDescription: new Map() });
    teamsByName.set(name, id);
    return id;
  }

  const isVisible = (record) => !record.revoked && !hidden.has(record.parent);
  const withTeam = (handle) => (call) => {
    const team = store.parents.get(call.team);
    return team && !hidden.has(team.id) ? handle(team, call) : notFound();
  };
  const withToken = (handle) => (call) => {
    const record = store.tokens.get(call.id);
    return record && isVisible(record) ? handle(record) : notFound();
  };

  function createToken(team, { headers, body }) {
    if (!headers.get("content-type")?.startsWith(MEDIA_TYPE)) return error(415, "invalid content type");
    if (body?.data?.type !== "authentication-tokens") return invalid("Type must be authentication-tokens");
    const { description, "expired-at": expiry = null } = body.data.attributes ?? {};
    const expiresAt = expiry === null ? null : Date.parse(expiry);
    if (!description) return invalid("Description can't be blank");
    if (team.byDescription.get(description)?.revoked === false) return invalid("Description has already been taken");
    if (Number.isNaN(expiresAt)) return invalid("Expired at must be a date and time in ISO 8601 format");
    const record = store.mint({
      id: `at-${randomHex(16)}`,
      parent: team.id,
      token: `${randomHex(14)}.atlasv1.${randomHex(67)}`,
      name: description,
      expiresAt,
    });
    team.byDescription.set(description, record);
    return reply(201, { data: showToken(record, record.token) });
  }

  function deleteToken(record) {
    record.revoked = true;
    return noContent();
  }

  // Names have one length, so a whole name matches no other team and needs no scan.
  function searchTeams(text) {
    if (teamsByName.has(text)) return [teamsByName.get(text)];
    return [...teamsByName].filter(([name]) => name.includes(text)).map(([, id]) => id);
  }

  // The only list spans the organization, and `q` searches team names, not descriptions.
  function listTokens({ url }) {
    const query = url.searchParams;
    const records = searchTeams(query.get("q") ?? "").flatMap((team) => store.tokensOf(team).filter(isVisible));
    const page = paginate(records, query.get("page[number]"), query.get("page[size]"));
    const nextUrl = new URL(url);
    nextUrl.searchParams.set("page[number]", page.next);
    return reply(200, {
      data: page.items.map((record) => showToken(record)),
      links: { self: url, next: page.next && nextUrl },
      meta: {
        pagination: {
          "current-page": page.number,
          "page-size": page.size,
          "next-page": page.next,
          "total-pages": Math.ceil(records.length / page.size) || 1,
          "total-count": records.length,
        },
      },
    });
  }

  const guard = ({ headers }) => (bearer(headers) === credential ? undefined : error(401, "unauthorized"));
  const routes = {
    "GET /api/v2/teams/:team": withTeam((team) => reply(200, { data: showTeam(team) })),
    "POST /api/v2/teams/:team/authentication-tokens": withTeam(createToken),
    "* /api/v2/teams/:team/authentication-token": neverCall,
    [`GET /api/v2/organizations/${ORGANIZATION}/team-tokens`]: listTokens,
    "GET /api/v2/authentication-tokens/:id": withToken((record) => reply(200, { data: showToken(record) })),
    "DELETE /api/v2/authentication-tokens/:id": withToken(deleteToken),
  };

  return {
    ...serve({ now, guard, routes, unknownRoute: notFound }),
    ...store.controls(),
    credential,
    organization: ORGANIZATION,
    addParent,
    addParentAs: addParent,
    /** As when the caller loses access: the team and its tokens answer 404, yet the tokens stay valid. */
    hideParent(id) {
      hidden.add(id);
    },
  };
}
