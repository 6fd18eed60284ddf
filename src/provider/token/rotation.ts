import { DAY_MS } from "../../core/time.ts";
import { AttributeFailure } from "../framework/diagnostics.ts";

/** A token's life in seconds, as far as its arguments tell. */
export type Lifetime = number | "never" | "unknown";

export const NEVER_EXPIRES =
  "This token never expires, so it would never rotate. Give it a lifetime where the service has them, or remove rotate_before_days.";

export function validateRotation(days: number, lifetime: Lifetime): void {
  if (lifetime === "never") throw new AttributeFailure("rotate_before_days", NEVER_EXPIRES);
  if (lifetime !== "unknown" && days * 86_400 >= lifetime) {
    const lives = Number((lifetime / 86_400).toFixed(2));
    throw new AttributeFailure(
      "rotate_before_days",
      `The token lives ${lives} days, so ${days} would rotate it on every apply.`,
      "Choose a smaller number.",
    );
  }
}

/** The moment from which a plan replaces the token. */
export function rotationTime(
  days: number,
  lifetime: Lifetime,
  token: Record<"createdAt" | "firstExpiry" | "expiresAt", number>,
): number {
  const { createdAt, firstExpiry, expiresAt } = token;
  const asked = expiresAt - days * DAY_MS;
  const granted = firstExpiry - createdAt;
  // Plan could not check a lifetime that the service chose, or cut short by more than the rounding to a date.
  const checked = typeof lifetime === "number" && granted > Math.max(lifetime * 1000 - 2 * DAY_MS, days * DAY_MS);
  return checked ? asked : Math.max(asked, (createdAt + expiresAt) / 2);
}
