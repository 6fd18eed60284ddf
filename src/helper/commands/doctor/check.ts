import { asFailure, failedWith } from "../../../core/failure.ts";
import type { Status } from "../screen.ts";

/** One line of `doctor`. */
export interface Check {
  check: string;
  status: Status;
  detail: string;
  cure?: string;
}

export const passed = (check: string, detail: string): Check => ({ check, status: "ok", detail });
export const noted = (check: string, detail: string): Check => ({ check, status: "info", detail });
export const warned = (check: string, detail: string, cure: string): Check => ({
  check,
  status: "warning",
  detail,
  cure,
});
export const failed = (check: string, detail: string, cure: string): Check => ({
  check,
  status: "failure",
  detail,
  cure,
});

export function failedBy(check: string, error: unknown): Check {
  const { problem, cure } = asFailure(error);
  return failed(check, problem, cure || "Correct that, then run doctor again.");
}

/** For a question that the helper itself never asks, so that a policy need not allow it. */
export function unlessDenied<T>(answer: Promise<T>): Promise<T | undefined> {
  return answer.catch((error: unknown) => {
    if (!failedWith(error, "denied")) throw error;
    return undefined;
  });
}

/** The first few names, and how many more there are. */
export function someOf(names: string[]): string {
  const distinct = [...new Set(names)];
  return distinct.slice(0, 5).join(", ") + (distinct.length > 5 ? ` and ${distinct.length - 5} more` : "");
}
