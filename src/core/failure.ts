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

/** The one error that users see. Its message names the cause and the next step, and holds no secret. */
export class Failure extends Error {
  readonly code: Cause | undefined;
  readonly uncertain: boolean;

  constructor(message: string, details: Details = {}) {
    super(message);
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

/** Every error passes through here on its way to a user. A foreign message can hold a secret, so it is dropped. */
export function explain(error: unknown): string {
  if (error instanceof Failure) return error.message.split("\n").map(printable).join("\n");
  return `Unexpected error (${errorCode(error)}). Please report it, with the command that you ran.`;
}

/** Escapes what a terminal would act on. */
export function printable(text: string): string {
  return text.replace(/[\p{Cc}\p{Bidi_Control}]/gu, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);
}
