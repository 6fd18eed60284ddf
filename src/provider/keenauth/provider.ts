import { tokenProvider } from "../token/provider.ts";
import { directory } from "./directory.ts";
import { directoryToken } from "./directory-token.ts";

export const keenauth = tokenProvider(
  {
    name: "keenauth",
    description: "Creates Keenauth directories and their SCIM tokens, and keeps the tokens out of state.",
  },
  [directoryToken],
  { keenauth_directory: directory },
);
