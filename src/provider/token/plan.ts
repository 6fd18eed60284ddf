import { explain, failedWith } from "../../core/failure.ts";
import { AttributeFailure } from "../framework/diagnostics.ts";
import type { Operation, Plan } from "../framework/resource.ts";
import { isKnown, UNKNOWN, type Value, type Values } from "../framework/values.ts";
import type { TokenState } from "./attributes.ts";
import type { Context } from "./context.ts";
import type { IssuerState } from "./issuer/attributes.ts";
import type { TokenPrivateState } from "./issuer/refresh.ts";
import { type Lifetime, NEVER_EXPIRES, rotationTime } from "./rotation.ts";
import { KvSink } from "./sinks/kv.ts";

const KV_PATH = "vault_kv";

/** For a replacement, the CLI asks for this too, before anything is destroyed. */
export async function planNewToken(planned: Values, { context }: Operation<Context>): Promise<void> {
  const { public_key: key, vault_wrap: wrap, vault_kv: kv = null } = planned;
  if (key === null || (wrap && typeof wrap === "object")) planned.encrypted_token = null;
  if (wrap === null) {
    Object.assign(planned, { wrapping_token: null, wrapping_accessor: null, wrapping_expires_at: null });
  }
  if (kv === null) Object.assign(planned, { vault_kv_version: null, vault_kv_written_at: null });
  // Any other failure may be mended by this same apply, which may create the mount or the policy.
  await checkKvIsFree(kv, context, (error) => failedWith(error, "occupied", "not-kv2"));
}

async function checkKvIsFree(kv: Value, context: Context, refuses: (error: unknown) => boolean): Promise<void> {
  if (kv === null || !isKnown(kv)) return;
  await new KvSink(kv as NonNullable<TokenState["vault_kv"]>, context).checkFree().catch((error: unknown) => {
    if (refuses(error)) throw new AttributeFailure(KV_PATH, explain(error));
  });
}

/** Acts on what the refresh found. */
export async function planExistingToken(
  plan: Plan,
  lifetime: Lifetime,
  { context, diagnostics }: Operation<Context>,
): Promise<void> {
  const { planned, replace } = plan;
  const prior = plan.prior as IssuerState;
  const { refreshedAt, firstExpiry, kv, kvError } = plan.privateState as TokenPrivateState;
  const path = prior.vault_kv?.path;

  // A resource that is moving its token elsewhere has no more need of the old path.
  const staying = (planned.vault_kv as TokenState["vault_kv"])?.path === path;
  if (staying && kvError) {
    throw new AttributeFailure(KV_PATH, `Cannot tell whether ${path} still holds this token. ${kvError}`);
  }
  if (staying && kv === "displaced by a stranger") {
    throw new AttributeFailure(
      KV_PATH,
      `Something other than a provider wrote to ${path}, so its readers no longer get this token. Nothing was revoked. ` +
        "Choose another path, delete that secret with `vault kv delete`, or destroy this resource (on Windows, with -refresh=false).",
    );
  }
  // The old token may be revoked before the new one is made, so a mistyped path must fail now.
  if (!staying) await checkKvIsFree(planned.vault_kv ?? null, context, (error) => !failedWith(error, "not-yet-known"));
  if (replace.length > 0) return;

  if (kv === "deleted") {
    replace.push("vault_kv_version");
    diagnostics.warn(
      "The token will be replaced",
      `Its version of ${path} was deleted, so readers no longer get it.`,
      KV_PATH,
    );
    return;
  }
  if (kv === "displaced by a provider") {
    diagnostics.warn(
      "Another resource writes to the same path",
      `Readers of ${path} get that resource's token and not this one. Give each its own path. If there is no other, a failed apply left that token: use -replace for this resource.`,
      KV_PATH,
    );
  }

  // Apply plans again with the value known, and must come to the same.
  const days = planned.rotate_before_days === UNKNOWN ? prior.rotate_before_days : planned.rotate_before_days;
  if (typeof days !== "number") return;
  if (prior.expires_at === null) throw new AttributeFailure("rotate_before_days", NEVER_EXPIRES);
  const token = {
    createdAt: Date.parse(prior.created_at ?? ""),
    firstExpiry: Date.parse(firstExpiry ?? prior.expires_at),
    expiresAt: Date.parse(prior.expires_at),
  };
  if (refreshedAt === undefined || refreshedAt < rotationTime(days, lifetime, token)) return;
  replace.push("expires_at");
  const handOver = prior.vault_kv
    ? ""
    : " The old token is revoked in the same apply, so someone must hand the new one over to whatever uses it.";
  diagnostics.warn(
    "The token will be rotated",
    `It expires at ${prior.expires_at}, which is within rotate_before_days = ${days}.${handOver}`,
    "rotate_before_days",
  );
}
