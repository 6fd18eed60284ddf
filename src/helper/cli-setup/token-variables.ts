import type { Environment } from "../../core/environment.ts";
import { PATH_VARIABLE } from "../store/credential-store.ts";
import { normalHost } from "../store/hosts.ts";

const PREFIX = "TF_TOKEN_";

/** The variable that gives the CLIs a host's token. `_` stands for a dot, so a host with an underscore has none. */
export function variableFor(host: string): string | undefined {
  return host.includes("_") ? undefined : PREFIX + host.replaceAll("-", "__").replaceAll(".", "_");
}

/** The variables that outrank the helper. To the CLIs, even an empty one is a token. */
export function tokenVariables(env: Environment["env"]): { name: string; host: string; empty: boolean }[] {
  return Object.entries(env).flatMap(([name, value]) => {
    if (!name.startsWith(PREFIX) || name === PATH_VARIABLE) return [];
    const host = normalHost(name.slice(PREFIX.length).replaceAll("__", "-").replaceAll("_", "."));
    return host ? { name, host, empty: !value?.trim() } : [];
  });
}

/** The host whose token the tfe provider expects in TFE_TOKEN. It calls no helper, and reads no TF_TOKEN_*. */
export function tfeHost(env: Environment["env"]): string | undefined {
  return normalHost(env.TFE_HOSTNAME?.trim() || "app.terraform.io");
}
