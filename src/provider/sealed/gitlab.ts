import * as v from "valibot";
import { Failure } from "../../core/failure.ts";
import { matching } from "../../core/http.ts";
import { Secret } from "../../core/secret.ts";
import { DAY_MS, timestamp } from "../../core/time.ts";
import { AttributeFailure } from "../framework/diagnostics.ts";
import type { Attributes } from "../framework/schema.ts";
import { plainText, someWords, wholeNumber } from "../framework/validate.ts";
import { Api, type ApiReply, CONNECTION_SETTINGS, missing, path, setting } from "../token/api.ts";
import {
  checkId,
  defineService,
  lifetimeInDays,
  minted,
  optionalTime,
  plaintext,
  type Suspect,
  sameName,
  time,
  tokenId,
} from "../token/issuer.ts";

const SETTINGS = {
  base_url: {
    type: "string",
    description: "With or without `/api/v4`. Defaults to `GITLAB_BASE_URL`, then to `https://gitlab.com`.",
  },
  token: {
    type: "string",
    sensitive: true,
    description: "A personal access token with the `api` scope. Defaults to `GITLAB_TOKEN`.",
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
  name: v.string(),
  description: v.nullish(v.string()),
  active: v.boolean(),
  revoked: v.boolean(),
  created_at: time,
  expires_at: optionalTime,
});
const newToken = v.object({ token: plaintext, created_at: time, expires_at: optionalTime });

type Owner = { project: string | null; group: string | null };

const tokensOf = ({ project, group }: Owner): string =>
  project === null
    ? path`/api/v4/groups/${group ?? ""}/access_tokens`
    : path`/api/v4/projects/${project}/access_tokens`;
const tokenPath = (owner: Owner, id: string): string => tokensOf(owner) + path`/${id}`;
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
      description: "It ends at midnight UTC, up to a day sooner. GitLab's usual limit is 365.",
      default: 365,
      check: wholeNumber(1, 3650),
    },
  },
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
    const token = setting(context, given.token, "GITLAB_TOKEN") ?? missing("gitlab.token", "GITLAB_TOKEN");
    const settings = { address: "gitlab.base_url or GITLAB_BASE_URL", credential: "gitlab.token or GITLAB_TOKEN" };
    const api = await Api.open(
      { ...given, name: "GitLab", baseUrl, settings, headers: { "PRIVATE-TOKEN": new Secret(token) } },
      context,
    );

    async function inspect(owner: Owner, id: string): Promise<{ expiresAt: string | null } | null> {
      const reply = await api.call("GET", tokenPath(owner, id));
      if (!notFound(reply)) {
        const { active, revoked, expires_at: expiresAt } = reply.body(200, stored);
        return active && !revoked ? { expiresAt } : null;
      }
      // GitLab answers 404 for what the caller may not see, so a token is gone only while its list is in sight.
      const hint = `Either it is gone, or ${settings.credential} may not see it. If it was deleted, remove this resource with \`tofu state rm\`.`;
      (await api.call("GET", `${tokensOf(owner)}?per_page=1`)).body(200, v.array(v.unknown()), { 404: hint });
      return null;
    }

    return {
      async mint(args, marker) {
        const reply = await api.call("POST", tokensOf(args), {
          name: args.name,
          description: `sealed-${marker}`,
          scopes: args.scopes,
          access_level: level(args.access_level),
          expires_at: timestamp(context.environment.now() + args.expires_in_days * DAY_MS).slice(0, 10),
        });
        const { id } = reply.body(201, v.object({ id: tokenId }), {
          400: "Check scopes, that expires_in_days is within the instance's limit, and that you may create tokens of this access_level.",
          404: "Check project or group, and that you may see it.",
        });
        return minted(id, reply.json, newToken, (made) => ({
          secret: made.token,
          createdAt: made.created_at,
          expiresAt: made.expires_at,
        }));
      },
      inspect,
      async revoke(args, id) {
        const reply = await api.call("DELETE", tokenPath(args, id));
        // Some releases answer 400 for a token that is already revoked.
        const refused = notFound(reply) || reply.status === 400;
        if (reply.status !== 204 && !(refused && (await inspect(args, id)) === null)) throw reply.failure();
      },
      marks: true,
      async suspects(args, marker) {
        const found: Suspect[] = [];
        for (let number = 1; number <= MAX_PAGES; number++) {
          const reply = await api.call("GET", `${tokensOf(args)}?state=active&per_page=100&page=${number}`);
          for (const { id, name, description, active, created_at: createdAt } of reply.body(200, v.array(stored))) {
            const ours = description === `sealed-${marker}`;
            // Releases before descriptions drop the marker.
            if (active && name === args.name && (ours || !description)) found.push({ id, createdAt, ours });
          }
          if (!reply.headers.get("x-next-page")) return found;
        }
        throw new Failure(`The list has over ${MAX_PAGES} pages.`);
      },
      revokeCommand: (args, id) => api.deleteCommand(tokenPath(args, id), "PRIVATE-TOKEN: $GITLAB_TOKEN"),
    };
  },
});
