// A service's settings in the provider's configuration.
import { firstSet } from "../../../core/environment.ts";
import { Failure } from "../../../core/failure.ts";
import { Secret } from "../../../core/secret.ts";
import type { Attributes } from "../../framework/schema.ts";
import type { Context } from "../context.ts";
import { checkDuration } from "../durations.ts";

/** Settings that every service has. */
export const CONNECTION_SETTINGS = {
  ca_file: { type: "string", description: "A PEM file of CAs to trust in the place of the system's." },
  timeout: {
    type: "string",
    description: "How long a request may take, with its retries. Defaults to `20s`.",
    check: checkDuration,
  },
} as const satisfies Attributes;

/** A setting from the provider's configuration, or else from the variable that the official provider reads. */
export function setting(context: Context, configured: string | null, variable: string): string | undefined {
  return configured?.trim() || firstSet(context.environment.env, variable)?.value;
}

/** The same for a password or a token. */
export function secretSetting(context: Context, configured: string | null, variable: string): Secret | undefined {
  const text = setting(context, configured, variable);
  return text === undefined ? undefined : new Secret(text);
}

export function missing(argument: string, variable: string): never {
  throw new Failure(`${argument} is not set.`, `Set ${variable}, or ${argument} in the provider's configuration.`);
}

export const httpsUnlessGiven = (host: string): string => (host.includes("://") ? host : `https://${host}`);
