import { DAY_MS } from "../../core/time.ts";
import { AttributeFailure, type Diagnostics } from "../framework/diagnostics.ts";
import type { Plan } from "../framework/resource.ts";
import { UNKNOWN } from "../framework/values.ts";

/** A token's life in seconds, as far as its arguments tell. */
export type Lifetime = number | "never" | "unknown";

/** What a refresh leaves in private state for a token that expires. */
export type ExpiryFindings = {
  refreshedAt?: number;
  /** The expiry at the mint, once the service has reported another. */
  firstExpiry?: string;
};

export const NEVER_EXPIRES = new AttributeFailure(
  "rotate_before_days",
  "This token never expires, so it would never rotate.",
  "Remove rotate_before_days. To rotate it, use rotate_after_days, or give it a lifetime where the service has them.",
);

/** GitLab ends a token at midnight, and at its limit one more day sooner. */
const ROUNDING_MS = 2 * DAY_MS;

export function validateRotation(days: number, lifetime: Lifetime): void {
  if (lifetime === "never") throw NEVER_EXPIRES;
  if (lifetime === "unknown" || days * 86_400 < lifetime) return;
  throw new AttributeFailure(
    "rotate_before_days",
    `The token lives ${Number((lifetime / 86_400).toFixed(2))} days, so ${days} would rotate it on every apply.`,
    "Choose a smaller number.",
  );
}

export function planRotationByAge(plan: Plan, ageInDays: number, diagnostics: Diagnostics): void {
  const days = plannedDays(plan, "rotate_after_days");
  if (days === undefined || ageInDays < days) return;
  rotate(plan, "rotate_after_days", `It is ${ageInDays} days old, and rotate_after_days = ${days}.`, diagnostics);
}

export function planRotationBeforeExpiry(plan: Plan, lifetime: Lifetime, diagnostics: Diagnostics): void {
  const days = plannedDays(plan, "rotate_before_days");
  if (days === undefined || !plan.prior) return;
  const { created_at: createdAt, expires_at: expiresAt } = plan.prior;
  if (typeof expiresAt !== "string") throw NEVER_EXPIRES;
  const { refreshedAt = 0, firstExpiry = expiresAt } = plan.privateState as ExpiryFindings;

  const [start, end] = [Date.parse(String(createdAt)), Date.parse(expiresAt)];
  if (refreshedAt < end - days * DAY_MS) return;
  // `validateRotation` cannot check a lifetime that the service chose or cut short, and it may be under `days`.
  const granted = Date.parse(firstExpiry) - start;
  const validated = typeof lifetime === "number" && granted > Math.max(lifetime * 1000 - ROUNDING_MS, days * DAY_MS);
  if (!validated && refreshedAt < (start + end) / 2) return;
  const reason = `It expires at ${expiresAt}, which is within rotate_before_days = ${days}.`;
  rotate(plan, "rotate_before_days", reason, diagnostics);
}

/** An unknown value counts as unchanged. */
function plannedDays({ prior, planned }: Plan, argument: string): number | undefined {
  const days = planned[argument] === UNKNOWN ? prior?.[argument] : planned[argument];
  return typeof days === "number" ? days : undefined;
}

function rotate(plan: Plan, argument: string, reason: string, diagnostics: Diagnostics): void {
  plan.replace.push("serial");
  const handOver = plan.planned.vault_kv
    ? ""
    : " The old token is revoked in the same apply, so someone must hand the new one over to whatever uses it.";
  diagnostics.warn("The token will be rotated", reason + handOver, argument);
}
