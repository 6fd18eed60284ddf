import { trace, traceStack } from "./trace.ts";

/** The causes that callers act on. */
export type Cause =
  | "timeout"
  | "unreachable"
  | "denied"
  | "login-rejected"
  | "wrong-path"
  | "not-kv2"
  | "private-key"
  | "occupied"
  | "not-yet-known";

interface Details {
  code?: Cause;
  /** The server may have carried the request out. */
  uncertain?: boolean;
}

/** The one error that users see. It holds no secret. Its message is the problem followed by the cure. */
export class Failure extends Error {
  readonly code: Cause | undefined;
  readonly uncertain: boolean;

  constructor(
    readonly problem: string,
    /** The user's next step. It is empty only where the problem itself says what to do. */
    readonly cure = "",
    details: Details = {},
  ) {
    super(cure ? `${problem} ${cure}` : problem);
    this.code = details.code;
    this.uncertain = details.uncertain ?? false;
  }
}

export function failedWith(error: unknown, ...codes: Cause[]): error is Failure {
  return error instanceof Failure && codes.some((code) => code === error.code);
}

/** A system error's code, such as ENOENT: the only part of a foreign error that is safe to show. */
export function errorCode(error: unknown): string {
  const { code, name } = Object(error) as { code?: unknown; name?: unknown };
  return [code, name].find((text): text is string => typeof text === "string" && /^\w+$/.test(text)) ?? "unknown";
}

/** Any error as a Failure. Of an error that is not ours only the code is kept, since its message can hold a secret. */
export function asFailure(error: unknown): Failure {
  if (error instanceof Failure) return error;
  const problem = `Unexpected error (${errorCode(error)}).`;
  trace(problem);
  traceStack(error);
  return new Failure(problem, "Please report it, with the trace that --verbose gives, or TF_LOG=debug for a provider.");
}

/** Every error passes through here on its way to a user. */
export function explain(error: unknown): string {
  return asFailure(error).message.split("\n").map(printable).join("\n");
}

/** Escapes what a terminal would act on. */
export function printable(text: string): string {
  return text.replace(/[\p{Cc}\p{Bidi_Control}]/gu, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);
}
