import { explain, Failure } from "../../../core/failure.ts";
import type { Resource } from "../../framework/resource.ts";
import { isKnown } from "../../framework/values.ts";
import { validateSinks } from "../attributes.ts";
import type { Context } from "../context.ts";
import { createToken, type NewToken } from "../create.ts";
import { DELIVERY_HOOKS, Delivery } from "../delivery.ts";
import { planDelivery, updateDelivery } from "../plan.ts";
import { type ExpiryFindings, NEVER_EXPIRES, planRotationBeforeExpiry, validateRotation } from "../rotation.ts";
import { ISSUER_ATTRIBUTES } from "./attributes.ts";
import { claimantOf } from "./claimant.ts";
import type { Issuer, TokenRef } from "./issuer.ts";
import { migrateFromVersion1 } from "./migrate.ts";
import { mint } from "./mint.ts";
import { refreshToken } from "./refresh.ts";
import { findOnItsServer, WrongServer } from "./server.ts";
import type { Service } from "./service.ts";
import { issuerOf, originOf, type State, tokenIn, typed } from "./token.ts";

/** The resource for the tokens of one of our own issuers. */
export function issuerResource(service: Service): Resource<Context> {
  return {
    description: service.description,
    schemaVersion: 2,
    migrate: migrateFromVersion1,
    attributes: { ...service.attributes, ...ISSUER_ATTRIBUTES },

    ...DELIVERY_HOOKS,

    validate(config) {
      validateSinks(config, { required: true });
      const days = config.rotate_before_days;
      if (typeof days === "number") validateRotation(days, service.lifetime(typed(config)));
      service.validate?.(typed(config));
    },

    async plan(plan, operation) {
      const { prior, planned } = plan;
      const { context, diagnostics } = operation;
      // The first plan of a replacement hands the old token on to the second.
      const token = prior ? tokenIn(service, typed(prior)) : (plan.privateState.token as TokenRef | undefined);
      plan.privateState = { ...plan.privateState, token };
      if (token) await refuseWrongServer(service, token, !prior, context);

      const parentIsKnown = service.parentArguments.every((name) => isKnown(planned[name] ?? null));
      await planDelivery(plan, parentIsKnown ? claimantOf(service, typed(planned), context) : undefined, operation);
      if (prior && plan.replace.length === 0)
        planRotationBeforeExpiry(plan, service.lifetime(typed(prior)), diagnostics);
    },

    async create({ planned }, operation) {
      const { context, diagnostics } = operation;
      const args = typed(planned);
      const issuer = await issuerOf(service, context);
      const delivery = new Delivery(args, claimantOf(service, args, context), operation);
      const created = await createToken(delivery, () => mintToken(issuer, args, service.parent(args), context));
      if (args.rotate_before_days !== null && created.state.expires_at === null) {
        diagnostics.warn("The next plan will fail", NEVER_EXPIRES.message, NEVER_EXPIRES.attribute);
      }
      return created;
    },

    read: (instance, operation) => refreshToken(service, instance, operation),

    async update(change, operation) {
      const { refreshedAt, firstExpiry } = change.privateState as ExpiryFindings;
      const claimant = claimantOf(service, typed(change.prior), operation.context);
      const findings = await updateDelivery(change, claimant, operation);
      return { state: {}, privateState: { ...findings, refreshedAt, firstExpiry } };
    },

    async delete({ state: values }, operation) {
      const { context } = operation;
      const state = typed(values);
      // The token is revoked first, so that Vault being down never keeps it alive.
      await revoke(await issuerOf(service, context), tokenIn(service, state));
      await new Delivery(state, claimantOf(service, state, context), operation).withdraw(state);
    },

    import() {
      throw new Failure(
        "A token's value cannot be read again, so an imported token could not be delivered.",
        `Let the provider create a new one, and revoke the old one ${service.revokeHint}`,
      );
    },
  };
}

/**
 * A plan without a refresh must not act at the wrong server either. The token is looked up only if it is to be
 * replaced or the address has changed. Other failures are left to the apply, where they change nothing.
 */
async function refuseWrongServer(
  service: Service,
  token: TokenRef,
  replacing: boolean,
  context: Context,
): Promise<void> {
  try {
    const issuer = await issuerOf(service, context);
    if (token.server && (replacing || token.server !== issuer.address)) await findOnItsServer(issuer, token);
  } catch (error) {
    if (error instanceof WrongServer) throw error;
  }
}

async function mintToken(issuer: Issuer<State>, args: State, parent: string, context: Context): Promise<NewToken> {
  const { token, read } = await mint(issuer, args, await originOf(issuer, parent), context.environment.now());
  const { id, marker, parentId, server, serverId } = token;
  return {
    name: `The token ${id}`,
    instance: { state: { id, marker, parent_id: parentId, server, server_id: serverId }, privateState: {} },
    read() {
      const { secret, createdAt, expiresAt } = read();
      return { payload: secret, state: { created_at: createdAt, expires_at: expiresAt } };
    },
    revoke: () => issuer.revoke(token),
    revokeAdvice: `If the service has no room for another token until then, revoke it first:\n  ${issuer.revokeCommand(token)}`,
  };
}

async function revoke(issuer: Issuer<State>, token: TokenRef): Promise<void> {
  try {
    const found = await findOnItsServer(issuer, token);
    if (found?.valid) await issuer.revoke({ ...token, ...found });
  } catch (error) {
    // At the wrong server, the command could hit someone else's token.
    if (error instanceof WrongServer) throw error;
    throw new Failure(
      `${explain(error)}\n\nThe token ${token.id} may still be valid, and stays in state.`,
      `Apply again, or revoke it:\n  ${issuer.revokeCommand(token)}`,
    );
  }
}
