import type { Environment } from "../../core/environment.ts";
import { Failure } from "../../core/failure.ts";
import { readText } from "../../core/files.ts";
import { Secret } from "../../core/secret.ts";
import type { VaultOptions } from "../options.ts";
import { type Settings, trimSlashes, vaultVariable } from "../settings.ts";

const SERVICE_ACCOUNT_TOKEN = "/var/run/secrets/kubernetes.io/serviceaccount/token";

export const AUTH_METHODS = ["token", "approle", "jwt", "kubernetes", "cert"];

export interface Login {
  method: string;
  path: string;
  namespace: string;
  fields: Record<string, string | Secret | undefined>;
}

/** The login that the options ask for, if any. Files are read anew each time, since platforms rotate them. */
export async function prepareLogin(
  options: VaultOptions,
  settings: Settings,
  { env }: Environment,
): Promise<Login | undefined> {
  const { auth: method = "token", role } = options;
  const stray = Object.entries(options).find(
    ([name, value]) => /^(role$|auth-)|-file$/.test(name) && value !== undefined,
  );
  if (stray && !options.auth) {
    throw new Failure(`--${stray[0]} is for a login, and none is chosen.`, "Add --auth, or remove it.");
  }
  if (method === "token") return undefined;

  async function optional(name: "jwt" | "role-id" | "secret-id", defaultFile?: string): Promise<Secret | undefined> {
    const variable = vaultVariable(env, name.toUpperCase().replace("-", "_"));
    const file = options[`${name}-file`] ?? (variable ? undefined : defaultFile);
    if (!file) return variable && new Secret(variable.value);
    // The path is not quoted: it may be the secret itself, given by mistake.
    const text = await readText(file, `--${name}-file`).catch(() => "");
    if (text.trim()) return new Secret(text.trim());
    throw new Failure(
      `The file for the ${method} login's ${name} is missing, empty or unreadable.`,
      `Check --${name}-file.`,
    );
  }

  function missing(what: string, settings: string): never {
    throw new Failure(`The ${method} login needs ${what}.`, `Set ${settings}.`);
  }

  const methods: Record<string, () => Promise<Login["fields"]>> = {
    approle: async () => ({
      role_id: (await optional("role-id")) ?? missing("a role id", "VAULT_ROLE_ID or --role-id-file"),
      // A role may be bound to addresses instead of a secret id.
      secret_id: await optional("secret-id"),
    }),
    jwt: async () => ({ role, jwt: (await optional("jwt")) ?? missing("a JWT", "VAULT_JWT or --jwt-file") }),
    kubernetes: async () => ({
      role: role ?? missing("a role", "--role"),
      jwt: await optional("jwt", SERVICE_ACCOUNT_TOKEN),
    }),
    cert: async () =>
      settings.route.tls.cert ? { name: role } : missing("a certificate", "VAULT_CLIENT_CERT and VAULT_CLIENT_KEY"),
  };
  const fields = Object.hasOwn(methods, method) ? methods[method] : undefined;
  if (!fields) {
    throw new Failure(
      "--auth names an unknown login method.",
      `Use ${AUTH_METHODS.join(", ")}; for any other, use Vault Agent.`,
    );
  }
  return {
    method,
    path: `auth/${trimSlashes(options["auth-mount"] ?? method).replace(/^auth\//, "")}/login`,
    namespace: trimSlashes(options["auth-namespace"] ?? settings.namespace),
    fields: await fields(),
  };
}
