import { explain, Failure } from "../../core/failure.ts";
import { AttributeFailure } from "../framework/diagnostics.ts";
import type { Provider, Resource } from "../framework/resource.ts";
import type { Attributes, Draft, Known } from "../framework/schema.ts";
import type { Values } from "../framework/values.ts";
import { TOKEN_ATTRIBUTES, type TokenState } from "./attributes.ts";
import { Context, VAULT_SETTINGS } from "./context.ts";
import { createToken } from "./create.ts";
import type { Service } from "./issuer.ts";
import { migrateFromVersion1 } from "./migrate.ts";
import { planExistingToken, planNewToken } from "./plan.ts";
import { refreshToken } from "./refresh.ts";
import { NEVER_EXPIRES, validateRotation } from "./rotation.ts";
import { sinksOf } from "./sinks/index.ts";

/** The framework has checked the values against the schema. */
const typed = (values: Values) => values as Known<Attributes> & Draft<Attributes> & TokenState;

/** The life of a show-once token, the same for every service. */
function tokenResource(service: Service): Resource<Context> {
  const issuerOf = (context: Context) => context.once(service, () => service.connect(context));
  return {
    description: service.description,
    schemaVersion: 2,
    migrate: migrateFromVersion1,
    attributes: { ...service.attributes, ...TOKEN_ATTRIBUTES },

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
      if (plan.prior) await planExistingToken(plan, service.lifetime(typed(plan.prior)), operation);
      else await planNewToken(plan.planned, operation);
    },

    async create({ planned }, { context, diagnostics, stopping }) {
      const args = typed(planned);
      const state = await createToken({
        issuer: await issuerOf(context),
        args,
        sinks: sinksOf(args, context),
        stopping,
        now: context.environment.now,
      });
      if (args.rotate_before_days !== null && state.expires_at === null) {
        diagnostics.warn("The next plan will fail", NEVER_EXPIRES, "rotate_before_days");
      }
      return { state, privateState: {} };
    },

    update: async ({ privateState }) => ({ state: {}, privateState }),

    read: async ({ state, privateState }, operation) =>
      refreshToken(await issuerOf(operation.context), typed(state), privateState, operation),

    async delete({ state: values }, { context, diagnostics }) {
      const state = typed(values);
      const [issuer, id] = [await issuerOf(context), state.id ?? ""];
      // First, so that Vault being down never keeps a token alive.
      await issuer.revoke(state, id).catch((error: unknown) => {
        throw new Failure(
          `${explain(error)}\n\nThe token ${id} may still be valid, and stays in state.`,
          `Apply again, or revoke it:\n  ${issuer.revokeCommand(state, id)}`,
        );
      });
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

export interface TokenProvider extends Provider<Context> {
  services: Service[];
}

export function tokenProvider(
  about: { name: string; description: string },
  services: Service[],
  others: Record<string, Resource<Context>> = {},
): TokenProvider {
  return {
    ...about,
    services,
    attributes: Object.assign({}, ...services.map(({ settings }) => settings), { vault: VAULT_SETTINGS }),
    resources: {
      ...others,
      ...Object.fromEntries(services.map((service) => [service.resource, tokenResource(service)])),
    },
    configure: (config, environment) => new Context(config, environment),
    close: (context) => context.close(),
  };
}
