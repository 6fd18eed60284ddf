import type { Provider } from "../framework/resource.ts";
import { tokenProvider } from "../token/provider.ts";
import { PROVIDERS_SETTING, VendorContext } from "../vendor/context.ts";
import { sealedResource } from "../vendor/resource.ts";
import { approle } from "./approle.ts";
import { auth0 } from "./auth0.ts";
import { gitea } from "./gitea.ts";
import { gitlab } from "./gitlab.ts";
import { tfe } from "./tfe.ts";

const issuers = tokenProvider(
  {
    name: "sealed",
    description:
      "Creates show-once tokens, or any other provider's secrets, and keeps them out of state. Only the services in use need settings.",
  },
  [approle, auth0, gitea, gitlab, tfe],
);

export const sealed = {
  ...issuers,
  attributes: { providers: PROVIDERS_SETTING, ...issuers.attributes },
  resources: { sealed_resource: sealedResource, ...issuers.resources },
  configure: (config, environment, cliVersion) => new VendorContext(config, environment, cliVersion),
} satisfies Provider<VendorContext>;
