import { tokenProvider } from "../token/provider.ts";
import { approle } from "./approle.ts";
import { auth0 } from "./auth0.ts";
import { gitea } from "./gitea.ts";
import { gitlab } from "./gitlab.ts";
import { tfe } from "./tfe.ts";

export const sealed = tokenProvider(
  {
    name: "sealed",
    description:
      "Creates show-once tokens at several services, and keeps them out of state. Only the services in use need settings.",
  },
  [approle, auth0, gitea, gitlab, tfe],
);
