import { Failure } from "../../core/failure.ts";
import { cleanPath, ENTITY_TEMPLATE, locate } from "../../vault/kv-path.ts";
import type { Attributes, Known } from "../framework/schema.ts";
import { plainText } from "../framework/validate.ts";
import type { Context } from "./context.ts";
import { VAULT_TTL } from "./durations.ts";
import { publicKey } from "./sinks/encrypted.ts";

function checkKvPath(text: string): void {
  const path = cleanPath(text);
  if (!path.includes("/")) throw new Failure("It must name a secret inside a mount, as in secret/tf/app.terraform.io.");
  if (path.includes(ENTITY_TEMPLATE)) {
    throw new Failure("It holds a template, so each person's run would replace the token.", "Give a fixed path.");
  }
}

/** Only Vault can tell whether a `data` is the API's prefix or a folder, so it is asked when nothing else differs. */
async function sameKvPath(a: string, b: string, context: Context): Promise<boolean> {
  const [first, second] = [cleanPath(a), cleanPath(b)];
  const withoutData = (path: string): string =>
    path
      .split("/")
      .filter((name) => name !== "data")
      .join("/");
  if (first === second || withoutData(first) !== withoutData(second)) return first === second;
  const vault = await context.vault();
  return String(await locate(vault, first)) === String(await locate(vault, second));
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
    },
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
} as const satisfies Attributes<Context>;

export type TokenState = Known<typeof TOKEN_ATTRIBUTES>;
