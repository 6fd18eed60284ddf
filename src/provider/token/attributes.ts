import { Failure } from "../../core/failure.ts";
import { cleanPath, ENTITY_TEMPLATE } from "../../vault/kv-path.ts";
import { AttributeFailure } from "../framework/diagnostics.ts";
import type { Attributes, Known } from "../framework/schema.ts";
import { plainText, wholeNumber } from "../framework/validate.ts";
import { isValues, type Values } from "../framework/values.ts";
import type { Context } from "./context.ts";
import { VAULT_TTL } from "./durations.ts";
import { publicKey } from "./sinks/encrypted.ts";
import { sameKvPath } from "./sinks/kv/planned-paths.ts";

function checkKvPath(text: string): void {
  const path = cleanPath(text);
  if (!path.includes("/")) throw new Failure("It must name a secret inside a mount, as in secret/tf/app.terraform.io.");
  if (path.includes(ENTITY_TEMPLATE)) {
    throw new Failure("It holds a template, so each person's run would replace the token.", "Give a fixed path.");
  }
}

/** What every token resource has, whoever issues its token. */
export const TOKEN_ATTRIBUTES = {
  public_key: {
    type: "string",
    description: "The recipient's RSA public key in PEM, of at least 2048 bits. Required unless `vault_kv` is set.",
    check: publicKey,
    same: (a, b) => publicKey(a).equals(publicKey(b)),
  },
  vault_wrap: {
    type: "object",
    description: "Put the ciphertext in a Vault response-wrap and not in state. Needs `public_key`.",
    attributes: {
      ttl: {
        ...VAULT_TTL,
        description: "How long the wrap can be opened. A change applies to the next token.",
        default: "24h",
        inPlace: true,
      },
    },
  },
  vault_kv: {
    type: "object",
    description: "Write the token to Vault KV v2, as a whole JSON object.",
    attributes: {
      path: {
        type: "string",
        description: "The secret, with or without `data/`.",
        required: true,
        check: checkKvPath,
        same: sameKvPath,
      },
      field: { type: "string", description: "The key that holds the token.", default: "token", check: plainText(255) },
      extra: {
        type: "map",
        description: "Values that are no secret, to write beside the token, such as a role id. State holds them.",
        default: {},
      },
      owner: {
        type: "string",
        description: "Names the path's owner. Without it, the owner is this resource type with the token's parent.",
        inPlace: true,
        check: plainText(100),
      },
    },
  },
  rotate_after_days: {
    type: "number",
    description: "Plan a replacement once the token is this many days old, whether or not it expires.",
    inPlace: true,
    check: wholeNumber(1, 3650),
  },

  serial: {
    type: "number",
    computed: true,
    description: "A positive 31-bit number that differs for each token. Give it to a `*_wo_version` argument.",
  },
  created_at: { type: "string", computed: true, description: "When the token was made, in RFC 3339." },
  encrypted_token: {
    type: "string",
    computed: true,
    description: "The token under RSA-OAEP with SHA-256, in base64. Null when wrapped or without a key.",
  },
  wrapping_token: {
    type: "string",
    computed: true,
    sensitive: true,
    description: "Opens the wrap, once. The wrap holds `encrypted_token`.",
  },
  wrapping_accessor: {
    type: "string",
    computed: true,
    description: "The wrap's accessor, as Vault's audit log shows it.",
  },
  wrapping_expires_at: { type: "string", computed: true, description: "When the wrap expires, in RFC 3339." },
  vault_kv_version: { type: "number", computed: true, description: "The KV version that holds this token." },
  vault_kv_written_at: {
    type: "string",
    computed: true,
    description: "Vault's time for that version, which tells it from a later one of the same number.",
  },
  vault_kv_server: { type: "string", computed: true, description: "The address at which that version was last seen." },
  vault_kv_mount_accessor: {
    type: "string",
    computed: true,
    description: "The accessor of its mount, which is the same at every address.",
  },
} as const satisfies Attributes<Context>;

export type TokenState = Known<typeof TOKEN_ATTRIBUTES>;
export type KvTarget = NonNullable<TokenState["vault_kv"]>;

/** The rules that span the sinks' arguments. */
export function validateSinks(
  { public_key: key, vault_wrap: wrap, vault_kv: kv }: Values,
  { required }: { required: boolean },
): void {
  if (key === null && isValues(wrap)) {
    throw new AttributeFailure(
      "vault_wrap",
      "vault_wrap needs public_key, since whoever reads state can open the wrap.",
      "Set public_key.",
    );
  }
  if (required && key === null && kv === null) {
    throw new AttributeFailure("public_key", "The token has nowhere to go.", "Set public_key, vault_kv or both.");
  }
  if (isValues(kv) && isValues(kv.extra) && typeof kv.field === "string" && Object.hasOwn(kv.extra, kv.field)) {
    throw new AttributeFailure(
      "vault_kv",
      `extra has the key "${kv.field}", which holds the token.`,
      "Rename one of them.",
    );
  }
}
