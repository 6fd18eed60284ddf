import * as v from "valibot";
import { Failure } from "../../core/failure.ts";
import { matching, serverTime } from "../../core/http.ts";
import { DAY_MS, timestamp } from "../../core/time.ts";
import { AttributeFailure } from "../framework/diagnostics.ts";
import { Memo } from "../framework/memo.ts";
import type { Attributes } from "../framework/schema.ts";
import { plainText, someWords, wholeNumber } from "../framework/validate.ts";
import { Api, bearer, path } from "../token/issuer/api.ts";
import type { ApiReply } from "../token/issuer/api-reply.ts";
import type { Found, Suspect, TokenRef } from "../token/issuer/issuer.ts";
import { isSameToken, markerIn, minted, optionalTime, plaintext, time, tokenId } from "../token/issuer/replies.ts";
import { checkId, defineService, lifetimeInDays, sameName } from "../token/issuer/service.ts";
import { CONNECTION_SETTINGS, missing, secretSetting, setting } from "../token/issuer/settings.ts";

const SETTINGS = {
  base_url: {
    type: "string",
    description: "With or without `/api/v4`. Defaults to `GITLAB_BASE_URL`, then to `https://gitlab.com`.",
  },
  token: {
    type: "string",
    sensitive: true,
    description: "A personal access token or an OAuth token, with the `api` scope. Defaults to `GITLAB_TOKEN`.",
  },
  ...CONNECTION_SETTINGS,
} as const satisfies Attributes;

const MAX_PAGES = 100;
const LEVELS = { guest: 10, planner: 15, reporter: 20, developer: 30, maintainer: 40, owner: 50 };

function level(text: string): number {
  const found = Object.entries(LEVELS).find(([name, number]) => text.toLowerCase() === name || text === String(number));
  if (!found) throw new Failure(`It must be one of ${Object.keys(LEVELS).join(", ")}, or that role's number.`);
  return found[1];
}

// `expires_at` is a date, and the token ends as that day begins in UTC.
const stored = v.object({
  id: tokenId,
  name: v.optional(v.string()),
  description: v.nullish(v.string()),
  active: v.boolean(),
  revoked: v.optional(v.boolean()),
  created_at: v.optional(time),
  expires_at: optionalTime,
});
const newToken = v.object({ token: plaintext, created_at: time, expires_at: optionalTime });

/** A parent is `projects/NAME` or `groups/NAME`, where the name is an id or a full path. */
const parentOf = ({ project, group }: { project: string | null; group: string | null }): string =>
  (project === null ? `groups/${group}` : `projects/${project}`).toLowerCase();

/** The parent's id is used once it is known, since a rename or a move changes the path. */
function parentPath(parent: string, parentId?: string | null): string {
  const [kind = "", ...name] = parent.split("/");
  return path`/api/v4/${kind}/${parentId ?? name.join("/")}`;
}

const tokenPath = ({ parent, parentId, id }: TokenRef): string =>
  parentPath(parent, parentId) + path`/access_tokens/${id}`;
const expiresTooLate = v.object({ message: v.pipe(v.string(), v.regex(/must be before|must expire in/)) });
const notFound = (reply: ApiReply): boolean =>
  matching(reply, 404, v.object({ message: v.pipe(v.string(), v.startsWith("404 ")) })) !== undefined;

export const gitlab = defineService({
  resource: "sealed_gitlab_access_token",
  description:
    "A GitLab project or group access token. The provider puts a short marker in its description, to find it after a lost reply.",
  checkedAgainst: "a stand-in written from the API's documentation",
  revokeHint: "in GitLab, under Settings, Access tokens.",
  settings: { gitlab: { type: "object", description: "For `sealed_gitlab_access_token`.", attributes: SETTINGS } },
  attributes: {
    project: {
      type: "string",
      description: "The project's id or full path. Give this or `group`.",
      check: checkId,
      same: sameName,
    },
    group: {
      type: "string",
      description: "The group's id or full path. Give this or `project`.",
      check: checkId,
      same: sameName,
    },
    name: { type: "string", description: "The token's name.", required: true, check: plainText(255) },
    scopes: { type: "set", description: "Such as `read_repository`.", required: true, check: someWords },
    access_level: {
      type: "string",
      description: `One of ${Object.keys(LEVELS)
        .map((name) => `\`${name}\``)
        .join(", ")}, or its number. GitLab's own default would be Maintainer.`,
      required: true,
      check: level,
      same: (a, b) => level(a) === level(b),
    },
    expires_in_days: {
      type: "number",
      description:
        "It ends at midnight UTC, up to a day sooner. GitLab's usual limit is 365; at the limit it may end one more day sooner.",
      default: 365,
      check: wholeNumber(1, 3650),
    },
  },
  parentArguments: ["project", "group"],
  parent: parentOf,
  lifetime: lifetimeInDays,
  validate({ project, group }) {
    const both = typeof project === "string" && typeof group === "string";
    if (both || (project === null && group === null)) {
      throw new AttributeFailure("project", "Set either project or group.");
    }
  },

  async connect(context) {
    const given = context.settings(SETTINGS, "gitlab");
    const baseUrl = (setting(context, given.base_url, "GITLAB_BASE_URL") ?? "https://gitlab.com").replace(
      /\/api\/v4\/?$/,
      "",
    );
    const token = secretSetting(context, given.token, "GITLAB_TOKEN") ?? missing("gitlab.token", "GITLAB_TOKEN");
    const settings = { address: "gitlab.base_url or GITLAB_BASE_URL", credential: "gitlab.token or GITLAB_TOKEN" };
    const api = await Api.open({ ...given, name: "GitLab", baseUrl, settings, authorization: bearer(token) }, context);

    const parentIds = new Memo<string, string | null>();
    const parentId = (parent: string): Promise<string | null> =>
      parentIds.get(parent, async () => {
        const reply = await api.call("GET", parentPath(parent));
        // A moved project's old path is redirected to its id.
        const movedTo = /\/api\/v4\/projects\/(\d+)/.exec(reply.headers.get("location") ?? "")?.[1];
        return movedTo ?? (notFound(reply) ? null : reply.body(200, v.object({ id: tokenId })).id);
      });

    async function find(recorded: TokenRef): Promise<Found | null> {
      const token = { ...recorded, parentId: recorded.parentId ?? (await parentId(recorded.parent).catch(() => null)) };
      const reply = await api.call("GET", tokenPath(token));
      if (notFound(reply)) {
        // GitLab answers 404 for what the caller may not see, so a token is gone only while its list is in sight.
        const hint = `Either it is gone, or ${settings.credential} may not see it. If it was deleted, remove this resource with \`tofu state rm\`.`;
        const list = await api.call("GET", `${parentPath(token.parent, token.parentId)}/access_tokens?per_page=1`);
        list.body(200, v.array(v.unknown()), { 404: hint });
        return null;
      }
      const { active, revoked, description, created_at: createdAt, expires_at: expiresAt } = reply.body(200, stored);
      // Releases before descriptions drop the marker.
      const marker = description ? markerIn(description) : undefined;
      if (!isSameToken(token, { marker, createdAt })) return null;
      return { valid: active && !revoked, expiresAt, marker, parentId: token.parentId };
    }

    return {
      address: api.address,
      parentId,
      async mint(args, marker) {
        const send = (now: number) =>
          api.call("POST", `${parentPath(parentOf(args))}/access_tokens`, {
            name: args.name,
            description: `sealed-${marker}`,
            scopes: args.scopes,
            access_level: level(args.access_level),
            expires_at: timestamp(now + args.expires_in_days * DAY_MS).slice(0, 10),
          });
        let reply = await send(context.environment.now());
        // GitLab counts its limit from its own date, which west of UTC may still be yesterday's.
        if (matching(reply, 400, expiresTooLate) && args.expires_in_days > 1)
          reply = await send((serverTime(reply) ?? context.environment.now()) - DAY_MS);
        const { id } = reply.body(201, v.object({ id: tokenId }), {
          400: "Check scopes, that expires_in_days is within the instance's limit, and that you may create tokens of this access_level.",
          404: "Check project or group, and that you may see it.",
          405: "The project was renamed or moved. Give its new path, or its id.",
        });
        return minted(id, reply.json, newToken, (made) => ({
          secret: made.token,
          createdAt: made.created_at,
          expiresAt: made.expires_at,
        }));
      },
      find,
      async revoke(token) {
        const reply = await api.call("DELETE", tokenPath(token));
        // Some releases answer 400 for a token that is already revoked.
        const refused = notFound(reply) || reply.status === 400;
        if (reply.status !== 204 && !(refused && !(await find(token))?.valid)) throw reply.failure();
      },
      marks: true,
      async suspects(args, marker) {
        const found: Suspect[] = [];
        for (let number = 1; number <= MAX_PAGES; number++) {
          const reply = await api.call(
            "GET",
            `${parentPath(parentOf(args))}/access_tokens?state=active&per_page=100&page=${number}`,
          );
          for (const { id, name, description, active, created_at: createdAt } of reply.body(200, v.array(stored))) {
            const ours = description === `sealed-${marker}`;
            // Releases before descriptions drop the marker.
            if (active && name === args.name && (ours || !description)) found.push({ id, createdAt, ours });
          }
          if (!reply.headers.get("x-next-page")) return found;
        }
        throw new Failure(`The list has over ${MAX_PAGES} pages.`);
      },
      revokeCommand: (token) => api.deleteCommand(tokenPath(token), "GITLAB_TOKEN"),
    };
  },
});
