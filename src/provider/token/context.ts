import type { Environment } from "../../core/environment.ts";
import { Failure } from "../../core/failure.ts";
import { AUTH_METHODS } from "../../vault/auth/login.ts";
import { Vault } from "../../vault/client.ts";
import { VAULT_OPTIONS } from "../../vault/options.ts";
import { Memo } from "../framework/memo.ts";
import { type Attribute, type Attributes, type Known, resolve } from "../framework/schema.ts";
import { isKnown, isValues, type Values } from "../framework/values.ts";
import { HeldTokens } from "./held.ts";
import type { Issuer } from "./issuer/issuer.ts";
import { PlannedPaths } from "./sinks/kv/planned-paths.ts";

const snakeCase = (name: string): string => name.replaceAll("-", "_");

function checkAuth(method: string): void {
  if (!AUTH_METHODS.includes(method)) {
    throw new Failure(`It must be one of ${AUTH_METHODS.join(", ")}.`, "For any other login, use Vault Agent.");
  }
}

/** The `vault` object of each provider, which mirrors the helper's flags. */
export const VAULT_SETTINGS = {
  type: "object",
  description:
    "How to reach Vault, where the `VAULT_*` variables do not say. Vault is contacted only for a resource that needs it.",
  attributes: Object.fromEntries(
    Object.entries(VAULT_OPTIONS).map(([name, { description }]) => [
      snakeCase(name),
      { type: "string", description, check: name === "auth" ? checkAuth : undefined },
    ]),
  ),
} as const satisfies Attribute;

/** What the resources of one provider process share. Each client is made when it is first needed. */
export class Context {
  /** By resource type. */
  readonly issuers = new Memo<string, Issuer<unknown>>();
  /** By ttl. */
  readonly trialWraps = new Memo<number, void>();
  /** `delete_version_after`, by mount. */
  readonly mountRetention = new Memo<string, number | undefined>();
  readonly held: HeldTokens;
  readonly plannedPaths = new PlannedPaths();
  #vault: Promise<Vault> | undefined;

  constructor(
    private readonly config: Values,
    readonly environment: Environment,
  ) {
    this.held = new HeldTokens(environment);
  }

  /** The provider's own arguments, or those in one of its objects. An unknown one never falls back to a variable. */
  settings<A extends Attributes>(attributes: A, object?: string): Known<A> {
    const source = object ? (this.config[object] ?? {}) : this.config;
    const values = isValues(source) ? resolve(attributes, source) : source;
    if (isKnown(values)) return values as Known<A>;
    throw new Failure("The provider's configuration depends on a value that is not known until apply.", "", {
      code: "not-yet-known",
    });
  }

  async vault(): Promise<Vault> {
    if (!this.#vault) {
      const given = this.settings(VAULT_SETTINGS.attributes, "vault");
      const options = Object.keys(VAULT_OPTIONS).map((name) => [name, given[snakeCase(name)] ?? undefined]);
      this.#vault = Vault.open(Object.fromEntries(options), this.environment);
    }
    return this.#vault;
  }

  async close(): Promise<void> {
    const vault = await this.#vault?.catch(() => undefined);
    await vault?.session.close();
  }
}
