import { explain, failedWith } from "../../../core/failure.ts";
import type { Instance, Operation } from "../../framework/resource.ts";
import type { TokenState } from "../attributes.ts";
import type { Context } from "../context.ts";
import { KvSink, type Standing } from "../sinks/kv.ts";
import { findOnItsServer } from "./server.ts";
import type { Service } from "./service.ts";
import { issuerOf, type State, tokenIn } from "./token.ts";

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

export async function refreshToken(
  service: Service,
  state: State,
  { firstExpiry }: TokenPrivateState,
  { context, diagnostics }: Operation<Context>,
): Promise<Instance | null> {
  const issuer = await issuerOf(service, context);
  const token = tokenIn(service, state);
  const [found, serverId, kvNotes] = await Promise.all([
    findOnItsServer(issuer, token),
    issuer.serverId?.(token).catch(() => null),
    inspectKv(state, context),
  ]);
  const now = context.environment.now();
  if (!found?.valid) {
    if (kvNotes.kv === "current") {
      const detail = `${state.vault_kv?.path} holds it until a new one is written there. If none will be, remove it with \`vault kv delete\`.`;
      diagnostics.warn("The token has expired or was revoked", detail);
    }
    return null;
  }
  const seen = {
    server: issuer.address,
    server_id: serverId ?? token.serverId,
    parent_id: found.parentId ?? token.parentId,
    marker: found.marker ?? token.marker,
  };
  const unchanged = Math.abs(Date.parse(found.expiresAt ?? "") - Date.parse(state.expires_at ?? "")) < SAME_EXPIRY_MS;
  if (unchanged) return { state: seen, privateState: { ...kvNotes, refreshedAt: now, firstExpiry } };
  // A token that never expires leaves no time in state, which would change with each run.
  const times = found.expiresAt && { refreshedAt: now, firstExpiry: firstExpiry ?? state.expires_at ?? undefined };
  return { state: { ...seen, expires_at: found.expiresAt }, privateState: { ...kvNotes, ...times } };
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
