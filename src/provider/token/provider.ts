import type { Provider, Resource } from "../framework/resource.ts";
import { Context, VAULT_SETTINGS } from "./context.ts";
import { issuerResource } from "./issuer/resource.ts";
import type { Service } from "./issuer/service.ts";

export interface TokenProvider extends Provider<Context> {
  services: Service[];
}

/** A provider with a token resource for each service, and any `others`. */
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
      ...Object.fromEntries(services.map((service) => [service.resource, issuerResource(service)])),
    },
    configure: (config, environment) => new Context(config, environment),
    close: (context) => context.close(),
  };
}
