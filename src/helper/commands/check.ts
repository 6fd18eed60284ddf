import { explain } from "../../core/failure.ts";

/** One line of `doctor`. */
export interface Check {
  check: string;
  status: "ok" | "info" | "warning" | "failure";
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

/** A Failure's first sentence is its cause, and the rest is the next step. */
export function failedBy(check: string, error: unknown): Check {
  const [detail = "", ...cure] = explain(error).split(/(?<=\.) (?=[A-Z])/);
  return failed(check, detail, cure.join(" ") || "Correct that, then run doctor again.");
}
