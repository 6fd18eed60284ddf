import type { Attributes, Known } from "../../framework/schema.ts";
import { wholeNumber } from "../../framework/validate.ts";
import { TOKEN_ATTRIBUTES } from "../attributes.ts";
import type { Context } from "../context.ts";

/** What the token of any of our own issuers has, beside its service's arguments. */
export const ISSUER_ATTRIBUTES = {
  ...TOKEN_ATTRIBUTES,
  rotate_before_days: {
    type: "number",
    description: "Plan a replacement once expiry is this many days away.",
    inPlace: true,
    check: wholeNumber(1, 3650),
  },

  id: { type: "string", computed: true, description: "The service's own id for the token." },
  expires_at: { type: "string", computed: true, description: "When it expires, in RFC 3339. Null if it never does." },
  marker: {
    type: "string",
    computed: true,
    description: "Random text in the token's name or metadata, which tells it from others. Null if it has no room.",
  },
  parent_id: {
    type: "string",
    computed: true,
    description: "The service's own id for the token's user, project or group, which outlasts a rename. Else null.",
  },
  server: { type: "string", computed: true, description: "The address at which the token was last seen." },
  server_id: {
    type: "string",
    computed: true,
    description: "For a token of Vault's, the accessor of its mount, which is the same at every address. Else null.",
  },
} as const satisfies Attributes<Context>;

export type IssuerState = Known<typeof ISSUER_ATTRIBUTES>;
