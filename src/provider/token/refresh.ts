import { explain, failedWith } from "../../core/failure.ts";
import type { Operation } from "../framework/resource.ts";
import type { Values } from "../framework/values.ts";
import type { TokenState } from "./attributes.ts";
import type { Context } from "./context.ts";
import type { Issuer } from "./issuer.ts";
import { KvSink, type Standing } from "./sinks/kv.ts";

/** An expiry that we worked out at the mint differs from the service's by this much without having changed. */
const SAME_EXPIRY_MS = 60_000;

/** What a refresh tells the plan. */
export type TokenPrivateState = {
  /** Apply plans again, so rotation compares with this and never with the clock. */
  refreshedAt?: number;
  /** The expiry at the mint, once the service has reported another. */
  firstExpiry?: string;
  kv?: Standing;
  /** Why the KV version could not be checked. It fails a plan but not the refresh, so that destroy can still revoke. */
  kvError?: string;
};

export async function refreshToken<Args>(
  issuer: Issuer<Args>,
  state: Args & TokenState,
  { firstExpiry }: TokenPrivateState,
  { context, diagnostics }: Operation<Context>,
): Promise<{ state: Values; privateState: TokenPrivateState } | null> {
  const [found, kvNotes] = await Promise.all([issuer.inspect(state, state.id ?? ""), inspectKv(state, context)]);
  const now = context.environment.now();
  if (!found || Date.parse(found.expiresAt ?? "") <= now) {
    if (kvNotes.kv === "current") {
      const detail = `${state.vault_kv?.path} holds it until a new one is written there. If none will be, remove it with \`vault kv delete\`.`;
      diagnostics.warn("The token has expired or was revoked", detail);
    }
    return null;
  }
  const unchanged = Math.abs(Date.parse(found.expiresAt ?? "") - Date.parse(state.expires_at ?? "")) < SAME_EXPIRY_MS;
  if (unchanged) return { state: {}, privateState: { ...kvNotes, refreshedAt: now, firstExpiry } };
  // A token that never expires leaves no time in state, which would change with each run.
  const times = found.expiresAt && { refreshedAt: now, firstExpiry: firstExpiry ?? state.expires_at ?? undefined };
  return { state: { expires_at: found.expiresAt }, privateState: { ...kvNotes, ...times } };
}

async function inspectKv(state: TokenState, context: Context): Promise<TokenPrivateState> {
  if (!state.vault_kv || !state.vault_kv_version) return {};
  try {
    return { kv: await new KvSink(state.vault_kv, context).standing(state) };
  } catch (error) {
    if (failedWith(error, "not-yet-known")) throw error;
    return { kvError: explain(error) };
  }
}
