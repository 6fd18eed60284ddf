import type { Instance, Operation } from "../../framework/resource.ts";
import type { Context } from "../context.ts";
import { beforeDropping, refreshDelivery } from "../refresh.ts";
import type { ExpiryFindings } from "../rotation.ts";
import { claimantOf } from "./claimant.ts";
import { findOnItsServer } from "./server.ts";
import type { Service } from "./service.ts";
import { issuerOf, tokenIn, typed } from "./token.ts";

/** An expiry that we worked out at the mint differs from the service's by this much without having changed. */
const SAME_EXPIRY_MS = 60_000;

export async function refreshToken(
  service: Service,
  instance: Instance,
  operation: Operation<Context>,
): Promise<Instance | null> {
  const { context } = operation;
  const state = typed(instance.state);
  const token = tokenIn(service, state);
  const issuer = await issuerOf(service, context);
  const [found, serverId, delivery] = await Promise.all([
    findOnItsServer(issuer, token),
    issuer.serverId?.(token).catch(() => null),
    refreshDelivery(state, claimantOf(service, state, context), context),
  ]);
  if (!found?.valid) {
    beforeDropping(state, delivery, operation);
    return null;
  }

  const sameExpiry = Math.abs(Date.parse(found.expiresAt ?? "") - Date.parse(state.expires_at ?? "")) < SAME_EXPIRY_MS;
  const { firstExpiry = sameExpiry ? undefined : (state.expires_at ?? undefined) } =
    instance.privateState as ExpiryFindings;
  // A token that never expires leaves no time in state, which would change with each run.
  const expiry: ExpiryFindings = found.expiresAt ? { refreshedAt: context.environment.now(), firstExpiry } : {};
  return {
    state: {
      ...delivery.state,
      expires_at: sameExpiry ? state.expires_at : found.expiresAt,
      marker: found.marker ?? token.marker,
      parent_id: found.parentId ?? token.parentId,
      server: issuer.address,
      server_id: serverId ?? token.serverId,
    },
    privateState: { ...delivery.privateState, ...expiry },
  };
}
