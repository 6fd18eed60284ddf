/** Vault's settings as the helper's flags. The providers' `vault` object has the same names, with `_` for `-`. */
export const VAULT_OPTIONS = {
  address: { valueHint: "URL", description: "Vault's address. Overrides VAULT_ADDR." },
  namespace: { valueHint: "NAME", description: "The secrets' namespace. Overrides VAULT_NAMESPACE." },
  "ca-cert": { valueHint: "FILE", description: "The CA that signed Vault's certificate. Overrides VAULT_CACERT." },
  auth: { valueHint: "METHOD", description: "token (default), approle, jwt, kubernetes or cert." },
  "auth-mount": { valueHint: "PATH", description: "Where the login method is mounted. Defaults to its name." },
  "auth-namespace": {
    valueHint: "NAME",
    description: "The login's namespace; / is the root. Defaults to the secrets'.",
  },
  role: { valueHint: "NAME", description: "The role for a jwt, kubernetes or cert login." },
  "jwt-file": { valueHint: "FILE", description: "The JWT for a jwt or kubernetes login. Overrides VAULT_JWT." },
  "role-id-file": { valueHint: "FILE", description: "The role id for an approle login. Overrides VAULT_ROLE_ID." },
  "secret-id-file": {
    valueHint: "FILE",
    description: "The secret id for an approle login. Overrides VAULT_SECRET_ID.",
  },
} as const;

export type VaultOptions = Partial<Record<keyof typeof VAULT_OPTIONS, string>>;
