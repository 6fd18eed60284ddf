import { explain, Failure } from "../../../core/failure.ts";
import { AttributeFailure } from "../../framework/diagnostics.ts";
import type { Resource } from "../../framework/resource.ts";
import type { Context } from "../context.ts";
import { createToken, type NewToken } from "../create.ts";
import { planExistingToken, planNewToken } from "../plan.ts";
import { NEVER_EXPIRES, validateRotation } from "../rotation.ts";
import { sinksOf } from "../sinks/index.ts";
import { ISSUER_ATTRIBUTES } from "./attributes.ts";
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

    validate(config) {
      const { public_key: key, vault_wrap: wrap, vault_kv: kv, rotate_before_days: days } = config;
      if (key === null && wrap && typeof wrap === "object") {
        throw new AttributeFailure(
          "vault_wrap",
          "vault_wrap needs public_key, since whoever reads state can open the wrap.",
          "Set public_key.",
        );
      }
      if (key === null && kv === null) {
        throw new AttributeFailure("public_key", "The token has nowhere to go.", "Set public_key, vault_kv or both.");
      }
      if (typeof days === "number") validateRotation(days, service.lifetime(typed(config)));
      service.validate?.(typed(config));
    },

    async plan(plan, operation) {
      const token = plan.prior
        ? tokenIn(service, typed(plan.prior))
        : (plan.privateState.token as TokenRef | undefined);
      if (token) await refuseWrongServer(service, token, !plan.prior, operation.context);
      if (plan.prior) await planExistingToken(plan, service.lifetime(typed(plan.prior)), operation);
      else await planNewToken(plan.planned, operation);
      plan.privateState = { ...plan.privateState, token };
    },

    async create({ planned }, { context, diagnostics, stopping }) {
      const args = typed(planned);
      const issuer = await issuerOf(service, context);
      const mintNow = () => mintToken(issuer, args, service.parent(args), context);
      const created = await createToken(sinksOf(args, context), mintNow, stopping);
      if (args.rotate_before_days !== null && created.state.expires_at === null) {
        diagnostics.warn("The next plan will fail", NEVER_EXPIRES, "rotate_before_days");
      }
      return created;
    },

    update: async ({ privateState }) => ({ state: {}, privateState: { ...privateState, token: undefined } }),

    read: ({ state, privateState }, operation) => refreshToken(service, typed(state), privateState, operation),

    async delete({ state: values }, { context, diagnostics }) {
      const state = typed(values);
      // The token is revoked first, so that Vault being down never keeps it alive.
      await revoke(await issuerOf(service, context), tokenIn(service, state));
      for (const sink of sinksOf(state, context)) {
        await sink
          .withdraw(values)
          .catch((error: unknown) =>
            diagnostics.warn("The token is revoked, but its dead copy stays in Vault", explain(error)),
          );
      }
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
