import { randomBytes } from "node:crypto";

export const DAY = 86_400_000;
/** Far below the real services' 100, so that a handful of tokens is enough to exercise paging. */
const MAX_PAGE_SIZE = 5;

export const randomHex = (length) => randomBytes(length).toString("hex").slice(0, length);
export const timestamp = (ms) => new Date(ms).toISOString();
export const json = (status, body, headers = {}) => Response.json(body, { status, headers });
export const noContent = () => new Response(null, { status: 204 });
export const neverCall = () => new Response("This endpoint ends a token that is in use.", { status: 500 });
export const bearer = (headers) => headers.get("authorization")?.match(/^Bearer (.+)$/)?.[1];

/** One page of `items`, given a request's page number and size. `next` is null on the last page. */
export function paginate(items, requestedNumber, requestedSize) {
  const number = Number(requestedNumber) || 1;
  const size = Math.min(Number(requestedSize) || MAX_PAGE_SIZE, MAX_PAGE_SIZE);
  const next = number * size < items.length ? number + 1 : null;
  return { items: items.slice((number - 1) * size, number * size), number, size, next };
}

/** Tokens and their parents: directories, teams, projects or connections. Times are in milliseconds. */
export class TokenStore {
  /** By id: `{ id, parent, token, createdAt, expiresAt, revoked }` and the service's own fields. Never pruned. */
  tokens = new Map();
  parents = new Map();
  #byPlaintext = new Map();
  #now;

  constructor(now) {
    this.#now = now;
  }

  addParent(id, fields = {}) {
    this.parents.set(id, { id, ...fields, tokens: [] });
    return id;
  }

  removeParent(id) {
    for (const record of this.tokensOf(id)) record.revoked = true;
    this.parents.delete(id);
  }

  mint(fields) {
    const record = { createdAt: this.#now(), revoked: false, ...fields };
    this.tokens.set(record.id, record);
    this.#byPlaintext.set(record.token, record);
    this.parents.get(record.parent).tokens.push(record);
    return record;
  }

  tokensOf(parent) {
    return this.parents.get(parent)?.tokens ?? [];
  }

  validTokensOf(parent) {
    return this.tokensOf(parent).filter((record) => this.isValid(record));
  }

  find(parent, id) {
    const record = this.tokens.get(id);
    return record?.parent === parent ? record : undefined;
  }

  isValid({ revoked, expiresAt }) {
    return !revoked && (expiresAt === null || this.#now() < expiresAt);
  }

  /** The record of a plaintext token, if that token is valid now. */
  authenticate(token) {
    const record = this.#byPlaintext.get(token);
    return record && this.isValid(record) ? record : undefined;
  }

  /** What a test may see and do behind the API's back. */
  controls() {
    return {
      tokens: this.tokens,
      removeParent: (id) => this.removeParent(id),
      live: (parent) => this.validTokensOf(parent).map((record) => record.id),
      works: (token) => this.authenticate(token) !== undefined,
      minted: () => [...this.#byPlaintext.keys()],
      revoke: (id) => {
        this.tokens.get(String(id)).revoked = true;
      },
      plant: (parent, id) => {
        const [createdAt, expiresAt] = [this.#now() - DAY, this.#now() + DAY];
        this.mint({ id, parent, token: randomHex(40), name: "By hand", createdAt, expiresAt });
      },
      expire: (id) => {
        this.tokens.get(String(id)).expiresAt = this.#now();
      },
    };
  }
}

/**
 * Serves `routes`, keyed like "GET /teams/:team", on loopback. `guard` sees each request first and may answer it.
 * Handlers are synchronous, so that concurrent requests cannot slip past a limit together.
 */
export function serve({ guard, routes, unknownRoute, now }) {
  const requests = [];
  const table = Object.entries(routes).map(([route, handle]) => {
    const [method, path] = route.split(" ");
    return { method, handle, pattern: new RegExp(`^${path.replace(/:(\w+)/g, "(?<$1>[^/]+)")}$`) };
  });
  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    async fetch(request) {
      const { method, headers } = request;
      const url = new URL(request.url);
      requests.push(`${method} ${url.pathname}`);
      const body = await readBody(request);
      const route = table.find((row) => [method, "*"].includes(row.method) && row.pattern.test(url.pathname));
      const segments = Object.entries(route?.pattern.exec(url.pathname).groups ?? {});
      const params = Object.fromEntries(segments.map(([name, value]) => [name, decodeURIComponent(value)]));
      const call = { ...params, method, url, headers, body };
      const response = guard(call) ?? (route?.handle ?? unknownRoute)(call);
      response.headers.set("date", new Date(now()).toUTCString());
      return response;
    },
  });
  return { url: server.url.origin, requests, stop: () => server.stop(true) };
}

/** Undefined when the body is malformed or does not declare its type. */
async function readBody(request) {
  const type = request.headers.get("content-type") ?? "";
  if (type.includes("x-www-form-urlencoded")) return Object.fromEntries(new URLSearchParams(await request.text()));
  return type.includes("json") ? request.json().catch(() => undefined) : undefined;
}
