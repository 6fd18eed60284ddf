import * as v from "valibot";
import { Failure } from "../../core/failure.ts";
import { matching } from "../../core/http.ts";
import { DAY_MS, timestamp } from "../../core/time.ts";
import type { Attributes } from "../framework/schema.ts";
import { plainText, wholeNumber } from "../framework/validate.ts";
import { Api, bearer, path } from "../token/issuer/api.ts";
import type { ApiReply } from "../token/issuer/api-reply.ts";
import type { Suspect } from "../token/issuer/issuer.ts";
import {
  hasExpired,
  isSameToken,
  markerIn,
  minted,
  optionalTime,
  plaintext,
  time,
  tokenId,
} from "../token/issuer/replies.ts";
import { checkId, defineService, lifetimeInDays } from "../token/issuer/service.ts";
import { CONNECTION_SETTINGS, httpsUnlessGiven, missing, secretSetting, setting } from "../token/issuer/settings.ts";

const SETTINGS = {
  hostname: { type: "string", description: "Defaults to `TFE_HOSTNAME`, then to `app.terraform.io`." },
  token: {
    type: "string",
    sensitive: true,
    description: "A token that may manage the team's tokens. Defaults to `TFE_TOKEN`.",
  },
  ...CONNECTION_SETTINGS,
} as const satisfies Attributes;

const MAX_PAGES = 100;

const document = <Entries extends v.ObjectEntries>(entries: Entries) => v.object({ data: v.object(entries) });
const team = document({
  attributes: v.object({
    name: v.string(),
    permissions: v.optional(v.object({ "can-update-api-token": v.optional(v.boolean()) })),
  }),
  relationships: v.optional(v.object({ organization: v.optional(document({ id: v.string() })) })),
});
const newToken = document({
  attributes: v.object({ token: plaintext, "created-at": time, "expired-at": optionalTime }),
});
const oldToken = document({
  id: tokenId,
  attributes: v.object({ description: v.nullish(v.string()), "created-at": optionalTime, "expired-at": optionalTime }),
});
const page = v.object({
  data: v.array(v.object({ id: tokenId, attributes: v.object({ description: v.nullish(v.string()) }) })),
  meta: v.optional(v.object({ pagination: v.object({ "next-page": v.nullish(v.number()) }) })),
});

const tokenPath = (id: string): string => path`/api/v2/authentication-tokens/${id}`;
const notFound = (reply: ApiReply): boolean =>
  matching(reply, 404, v.object({ errors: v.pipe(v.array(v.object({})), v.nonEmpty()) })) !== undefined;

export const tfe = defineService({
  resource: "sealed_tfe_team_token",
  description: "A team token for HCP Terraform or Terraform Enterprise. The team's legacy token is never touched.",
  checkedAgainst: "a stand-in written from the API's documentation",
  revokeHint: "in the organization's settings, under API tokens.",
  settings: { tfe: { type: "object", description: "For `sealed_tfe_team_token`.", attributes: SETTINGS } },
  attributes: {
    team_id: { type: "string", description: "Such as `team-6p5jTwJQXwqZBncC`.", required: true, check: checkId },
    description: {
      type: "string",
      description: "It is shown with a short suffix, so that old and new can overlap.",
      default: "Token",
      check: plainText(240),
    },
    expires_in_days: { type: "number", description: "From 1 to 3650.", default: 365, check: wholeNumber(1, 3650) },
  },
  parentArguments: ["team_id"],
  parent: (args) => args.team_id,
  lifetime: lifetimeInDays,

  async connect(context) {
    const given = context.settings(SETTINGS, "tfe");
    const baseUrl = httpsUnlessGiven(setting(context, given.hostname, "TFE_HOSTNAME") ?? "app.terraform.io");
    const token = secretSetting(context, given.token, "TFE_TOKEN") ?? missing("tfe.token", "TFE_TOKEN");
    const settings = { address: "tfe.hostname or TFE_HOSTNAME", credential: "tfe.token or TFE_TOKEN" };
    const connection = {
      ...given,
      name: "HCP Terraform",
      baseUrl,
      settings,
      contentType: "application/vnd.api+json",
      authorization: bearer(token),
    };
    const api = await Api.open(connection, context);

    /** A 404 means missing or unauthorised, so it proves something only while we may manage the team's tokens. */
    async function managedTeam(id: string): Promise<v.InferOutput<typeof team>["data"]> {
      const reply = await api.call("GET", path`/api/v2/teams/${id}`);
      const found = notFound(reply) ? undefined : reply.body(200, team).data;
      if (found && found.attributes.permissions?.["can-update-api-token"] !== false) return found;
      throw new Failure(
        `Either the team ${id} is gone, or ${settings.credential} may not manage its tokens.`,
        "Check that token's permissions. If the team was deleted, remove this resource with `tofu state rm`.",
      );
    }

    return {
      address: api.address,
      async mint({ team_id: teamId, description, expires_in_days: days }, marker) {
        const attributes = {
          description: `${description}-${marker}`,
          "expired-at": timestamp(context.environment.now() + days * DAY_MS),
        };
        const reply = await api.call("POST", path`/api/v2/teams/${teamId}/authentication-tokens`, {
          data: { type: "authentication-tokens", attributes },
        });
        const hints = {
          404: "Check team_id, that the token may manage the team's tokens, and that the server allows a team several tokens.",
        };
        return minted(
          reply.body(201, document({ id: tokenId }), hints).data.id,
          reply.json,
          newToken,
          ({ data: { attributes: made } }) => ({
            secret: made.token,
            createdAt: made["created-at"],
            expiresAt: made["expired-at"],
          }),
        );
      },
      async find(token) {
        const reply = await api.call("GET", tokenPath(token.id));
        if (notFound(reply)) return managedTeam(token.parent).then(() => null);
        const {
          description,
          "created-at": createdAt,
          "expired-at": expiresAt,
        } = reply.body(200, oldToken).data.attributes;
        const marker = description ? markerIn(description) : undefined;
        return isSameToken(token, { marker, createdAt })
          ? { valid: !hasExpired(expiresAt, reply), expiresAt, marker }
          : null;
      },
      async revoke({ parent: teamId, id }) {
        const reply = await api.call("DELETE", tokenPath(id));
        if (notFound(reply)) await managedTeam(teamId);
        else if (reply.status !== 204) throw reply.failure();
      },
      marks: true,
      // Only an organization's team tokens can be listed, and `q` matches the team's name.
      async suspects({ team_id: teamId, description }, marker) {
        const { attributes, relationships } = await managedTeam(teamId);
        const organization = relationships?.organization?.data.id;
        if (!organization) throw new Failure("The server does not name the team's organization.");
        const list = `${path`/api/v2/organizations/${organization}/team-tokens`}?q=${encodeURIComponent(attributes.name)}&page%5Bsize%5D=100`;
        const found: Suspect[] = [];
        for (let number = 1; number <= MAX_PAGES; number++) {
          const { data, meta } = (await api.call("GET", `${list}&page%5Bnumber%5D=${number}`)).body(200, page);
          const marked = data.filter((entry) => entry.attributes.description === `${description}-${marker}`);
          found.push(...marked.map((entry) => ({ id: entry.id, ours: true })));
          if (!meta?.pagination["next-page"]) return found;
        }
        throw new Failure(`The list has over ${MAX_PAGES} pages.`);
      },
      revokeCommand: ({ id }) => api.deleteCommand(tokenPath(id), "TFE_TOKEN"),
    };
  },
});
