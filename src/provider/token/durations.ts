import { Failure } from "../../core/failure.ts";
import { parseDuration } from "../../core/time.ts";

const MAX_SECONDS = 3650 * 86_400;

export function checkDuration(text: string): number {
  const seconds = parseDuration(text) ?? 0;
  if (seconds > 0 && seconds <= MAX_SECONDS) return seconds;
  throw new Failure(
    `"${text}" is not a duration above zero and within ten years.`,
    "Write it as Vault does: 300, 90m, 1h30m or 2d.",
  );
}

/** The parts of an attribute that holds a lifetime for Vault, which counts in seconds. */
export const VAULT_TTL = {
  type: "string",
  check(text: string): void {
    if (checkDuration(text) < 1) throw new Failure("It must be at least one second.");
  },
  same: (a: string, b: string): boolean => parseDuration(a) === parseDuration(b),
} as const;

export const wholeSeconds = (text: string): number => Math.floor(checkDuration(text));
