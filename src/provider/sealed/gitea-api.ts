// Finding a Gitea user's tokens. There is no read by id, and a user can be renamed.
import * as v from "valibot";
import { Failure } from "../../core/failure.ts";
import { matching } from "../../core/http.ts";
import { mapInParallel } from "../../core/parallel.ts";
import { type Api, path } from "../token/issuer/api.ts";
import type { ApiReply } from "../token/issuer/api-reply.ts";
import type { TokenRef } from "../token/issuer/issuer.ts";
import { optionalTime, tokenId } from "../token/issuer/replies.ts";
import { sameName } from "../token/issuer/service.ts";

const PAGE_SIZE = 50;
const LIST_TRIES = 3;

const user = v.object({ id: tokenId, login: v.string() });
// Forgejo, and Gitea before 1.24, list no time.
const page = v.array(v.object({ id: tokenId, name: v.string(), created_at: optionalTime }));

export type User = v.InferOutput<typeof user>;

export interface Listing {
  tokens: Map<string, v.InferOutput<typeof page>[number]>;
  /** False if tokens shifted between its pages, so that one may be missing. */
  whole: boolean;
}

export const tokensOf = (name: string): string => path`/api/v1/users/${name}/tokens`;

/** Gitea's own errors point to its API's documentation. */
export function notFound(reply: ApiReply): boolean {
  return matching(reply, 404, v.object({ url: v.pipe(v.string(), v.endsWith("/api/swagger")) })) !== undefined;
}

/** Gitea redirects a renamed user's old name, until someone else takes it. */
function renamedTo(reply: ApiReply, oldName: string): string | undefined {
  const name = /\/api\/v1\/users\/([\w.-]+)/.exec(reply.headers.get("location") ?? "")?.[1];
  return name && !sameName(name, oldName) ? name : undefined;
}

/** The user who has this name, or who had it last. */
export async function findUser(api: Api, name: string): Promise<User | null> {
  let reply = await api.call("GET", path`/api/v1/users/${name}`);
  const newName = renamedTo(reply, name);
  if (newName) reply = await api.call("GET", path`/api/v1/users/${newName}`);
  return notFound(reply) ? null : reply.body(200, user);
}

/** The present name of a token's user, or null if that user was deleted. `named` answers to the recorded name. */
export async function currentName(
  api: Api,
  named: User | null,
  { parent, parentId }: TokenRef,
): Promise<string | null> {
  if (named && (parentId === null || named.id === parentId)) return named.login;
  if (parentId !== null) {
    const reply = await api.call("GET", `/api/v1/users/search?uid=${encodeURIComponent(parentId)}`);
    const hint = `The user ${parent} was deleted or renamed, and Gitea's search for users is turned off. If the user was deleted, remove this resource with \`tofu state rm\`.`;
    const { data } = reply.body(200, v.object({ data: v.array(user) }), { 404: hint });
    const renamed = data.find(({ id }) => id === parentId);
    if (renamed) return renamed.login;
  }
  await confirmAccess(api, parent);
  return null;
}

/** Gitea also answers 404 for a user whom the caller may not see. Only the owner and administrators see every token. */
export async function confirmAccess(api: Api, name: string): Promise<void> {
  const reply = await api.call("GET", "/api/v1/user");
  const caller = reply.body(200, v.object({ login: v.string(), is_admin: v.optional(v.boolean()) }));
  if (caller.is_admin || sameName(caller.login, name)) return;
  throw new Failure(
    `${caller.login} may not manage ${name}'s tokens.`,
    "Set GITEA_USERNAME to that user or an administrator.",
  );
}

/** The listing is empty if no user in sight has that name now. */
export async function listTokens(api: Api, name: string): Promise<Listing> {
  const fetchPage = (number: number) => api.call("GET", `${tokensOf(name)}?limit=${PAGE_SIZE}&page=${number}`);
  for (let tries = 1; ; tries++) {
    const first = await fetchPage(1);
    if (notFound(first) || renamedTo(first, name)) return { tokens: new Map(), whole: true };
    // The server may cap a page below our limit.
    const size = first.body(200, page).length;
    const pages = size === 0 ? 1 : Math.ceil(Number(first.headers.get("x-total-count")) / size);
    const later = Array.from({ length: pages - 1 }, (_, index) => index + 2);
    const replies = [first, ...(await mapInParallel(later, fetchPage))];
    const tokens = new Map(replies.flatMap((reply) => reply.body(200, page)).map((token) => [token.id, token]));
    const whole = replies.every((reply) => reply.headers.get("x-total-count") === String(tokens.size));
    if (whole || tries === LIST_TRIES) return { tokens, whole };
  }
}

/** A token is gone only if a whole listing lacks it. */
export function requireWhole({ whole }: Listing, name: string): void {
  if (whole) return;
  throw new Failure(`Gitea's list of ${name}'s tokens kept changing, or a proxy drops X-Total-Count.`, "Try again.");
}
