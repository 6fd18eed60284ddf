import * as v from "valibot";
import { Failure, failedWith } from "../../core/failure.ts";
import { matching, serverTime } from "../../core/http.ts";
import { mapInParallel } from "../../core/parallel.ts";
import { shellWord } from "../../core/text.ts";
import { timestamp } from "../../core/time.ts";
import { cleanPath } from "../../vault/kv-path.ts";
import { findAuthMount, type Mount, vaultName } from "../../vault/mounts.ts";
import { wholeNumber } from "../framework/validate.ts";
import { VAULT_TTL, wholeSeconds } from "../token/durations.ts";
import type { Found, TokenRef } from "../token/issuer/issuer.ts";
import { hasExpired, isSameToken, minted, plaintext, time, tokenId } from "../token/issuer/replies.ts";
import { defineService, sameName } from "../token/issuer/service.ts";

const MARKER_KEY = "sealed_marker";
/** Vault says these with a 404 or a 500. */
const GONE = /role .* does not exist|failed to find accessor entry/;

const lookedUp = v.object({
  data: v.object({
    expiration_time: time,
    secret_id_ttl: v.number(),
    metadata: v.nullish(v.record(v.string(), v.string()), {}),
  }),
});

const mountName = (mount: string): string => cleanPath(mount).replace(/^auth\//, "");

/** A secret id's parent is its role's path. */
const rolePath = ({ mount, role_name: role }: { mount: string; role_name: string }): string =>
  `auth/${mountName(mount)}/role/${role.toLowerCase()}`;

function splitRolePath(path: string): { mount_point: string; role_name: string } {
  const [, mount = "", role = ""] = /^auth\/(.+)\/role\/(.+)$/.exec(path) ?? [];
  return { mount_point: mount, role_name: role };
}

function checkRoleName(name: string): void {
  if (!/^\w([\w.-]*\w)?$/.test(name)) throw new Failure("It must be letters, digits, and _ . or - between them.");
}

function checkCidrs(blocks: string[]): void {
  const block = v.pipe(
    v.string(),
    v.regex(/^[^/]+(\/\d{1,3})?$/),
    v.transform((text) => text.replace(/\/.*/, "")),
    v.ip(),
  );
  const bad = blocks.find((text) => !v.is(block, text));
  if (bad !== undefined) throw new Failure(`"${bad}" is not a CIDR block.`, "Write it as 192.0.2.0/24.");
}

function checkMetadata(metadata: Record<string, string>): void {
  if (MARKER_KEY in metadata) throw new Failure(`The provider sets ${MARKER_KEY} itself.`, "Choose another key.");
  if (Object.entries(metadata).flat().includes(""))
    throw new Failure("Vault takes no empty key or value.", "Remove it.");
}

/** A mint's reply is never quoted, so Vault's refusals are put in our own words. */
const REFUSALS: [RegExp, string][] = [
  [/role .* does not exist/, "The role does not exist. Check role_name and mount."],
  [/bind_secret_id/, "The role takes no secret ids. Set its bind_secret_id."],
  [/ttl cannot be/, "ttl is longer than the role's secret_id_ttl. Lower it."],
  [/num_uses cannot be/, "num_uses is above the role's secret_id_num_uses. Lower it."],
  [/CIDR|subset/, "cidr_list must be CIDR blocks within the role's secret_id_bound_cidrs. Correct it."],
];

export const approle = defineService({
  resource: "sealed_approle_secret_id",
  description: `A secret id for a Vault AppRole. Its \`id\` is the accessor. One that has used up its \`num_uses\` is gone, and the next apply makes another. The provider adds \`${MARKER_KEY}\` to \`metadata\`, to find the secret id after a lost reply.`,
  checkedAgainst: "the real Vault",
  revokeHint: "with:\n  vault write auth/<mount>/role/<role_name>/secret-id-accessor/destroy secret_id_accessor=<id>",
  settings: {},
  attributes: {
    role_name: {
      type: "string",
      description: "The role.",
      required: true,
      check: checkRoleName,
      same: sameName,
    },
    mount: {
      type: "string",
      description: "Where AppRole is mounted.",
      default: "approle",
      check: cleanPath,
      same: (a, b) => mountName(a) === mountName(b),
    },
    ttl: { ...VAULT_TTL, description: "Seconds, or a duration such as `720h`. If omitted, the role decides." },
    num_uses: {
      type: "number",
      description: "How many logins it allows; 0 is no limit. If omitted, the role decides.",
      check: wholeNumber(0, 2 ** 31 - 1),
    },
    cidr_list: { type: "set", description: "The CIDR blocks that may log in with it.", default: [], check: checkCidrs },
    metadata: {
      type: "map",
      description: "Shown in Vault's audit log, in plain text.",
      default: {},
      check: checkMetadata,
    },
  },
  parentArguments: ["mount", "role_name"],
  parent: rolePath,
  lifetime: ({ ttl }) => (typeof ttl === "string" ? wholeSeconds(ttl) : "unknown"),

  async connect(context) {
    const vault = await context.vault();
    const byAccessor = (action: "Lookup" | "Destroy", role: string, id: string, fresh: boolean) =>
      vault.command(
        `approleSecretAccessor${action}`,
        { ...splitRolePath(role), secret_id_accessor: id },
        { repeatable: true, expect: GONE, wrapIfRequired: true, fresh },
      );

    /** Only a `fresh` null counts, since a standby may not have the secret id yet. */
    async function lookUp(role: string, id: string, { fresh = false } = {}): Promise<Found | null> {
      const reply = await byAccessor("Lookup", role, id, fresh);
      // A role that was deleted and made again answers 204 for its former secret ids.
      if (reply.status === 204 || reply.says(GONE)) return null;
      const { secret_id_ttl: ttl, expiration_time: expiry, metadata } = reply.body(lookedUp).data;
      const expiresAt = ttl > 0 ? expiry : null;
      return { valid: !hasExpired(expiresAt, reply), expiresAt, marker: metadata[MARKER_KEY] ?? null, parent: role };
    }

    /** The mount at the role's path, or the recorded one if `vault auth move` has taken that elsewhere. */
    async function mountOf({ parent, serverId }: Pick<TokenRef, "parent" | "serverId">): Promise<Mount> {
      const atPath = vault.mountOf(parent);
      const accessor = await atPath.then(
        (mount) => mount.accessor,
        () => undefined,
      );
      if (serverId === null || accessor === serverId) return atPath;
      return (await findAuthMount(vault, serverId)) ?? atPath;
    }

    async function lookUpAtActiveNode(token: TokenRef): Promise<Found | null> {
      try {
        const { path } = await mountOf(token);
        return await lookUp(`${path}/role/${splitRolePath(token.parent).role_name}`, token.id, { fresh: true });
      } catch (error) {
        if (!failedWith(error, "denied", "wrong-path")) throw error;
        const cure = `${error.cure} If the mount was disabled, remove this resource with \`tofu state rm\`.`;
        throw new Failure(error.problem, cure);
      }
    }

    return {
      address: vaultName(vault),
      serverId: async (token) => (await mountOf(token)).accessor ?? null,
      async mint(args, marker) {
        const body = {
          ttl: args.ttl === null ? undefined : wholeSeconds(args.ttl),
          num_uses: args.num_uses ?? undefined,
          cidr_list: args.cidr_list,
          metadata: JSON.stringify({ ...args.metadata, [MARKER_KEY]: marker }),
        };
        const reply = await vault.write(`${rolePath(args)}/secret-id`, body, {
          confidential: true,
          wrapIfRequired: true,
        });
        const id = matching(reply, 200, v.object({ data: v.object({ secret_id_accessor: tokenId }) }))?.data
          .secret_id_accessor;
        if (!id) {
          const refusal = REFUSALS.find(([pattern]) => reply.says(pattern))?.[1];
          throw refusal ? new Failure(`Vault refused a secret id for ${rolePath(args)}. ${refusal}`) : reply.failure();
        }
        const now = serverTime(reply) ?? vault.now();
        return minted(
          id,
          reply.json,
          v.object({ data: v.object({ secret_id: plaintext, secret_id_ttl: v.number() }) }),
          ({ data }) => ({
            secret: data.secret_id,
            createdAt: timestamp(now),
            expiresAt: data.secret_id_ttl > 0 ? timestamp(now + data.secret_id_ttl * 1000) : null,
          }),
        );
      },
      async find(token) {
        const atPath = await lookUp(token.parent, token.id).catch((error: unknown) => {
          if (!failedWith(error, "denied", "wrong-path")) throw error;
        });
        const found = atPath ?? (await lookUpAtActiveNode(token));
        return found && isSameToken(token, found) ? found : null;
      },
      async revoke({ parent, id }) {
        const reply = await byAccessor("Destroy", parent, id, true);
        if (!reply.says(GONE)) reply.requireEmpty();
      },
      marks: true,
      async suspects(args, marker) {
        const path = `${rolePath(args)}/secret-id`;
        const ids = await vault.list(path, { fresh: true }).catch((error: unknown) => {
          // Vault cannot wrap an empty list, and answers as if the path were wrong.
          if (failedWith(error, "wrong-path")) return vault.list(path);
          throw error;
        });
        const found = await mapInParallel(ids, (id) => lookUp(rolePath(args), id, { fresh: true }));
        return ids.filter((_, index) => found[index]?.marker === marker).map((id) => ({ id, ours: true }));
      },
      revokeCommand({ parent, id }) {
        const { namespace } = vault.settings;
        const words = [
          ...(namespace ? [`-namespace=${namespace}`] : []),
          `${parent}/secret-id-accessor/destroy`,
          `secret_id_accessor=${id}`,
        ];
        return `vault write ${words.map(shellWord).join(" ")}`;
      },
    };
  },
});
