import { Failure } from "./failure.ts";

/** One segment of a URL's path. Dots are refused because URL parsers resolve them however they are escaped. */
export function segment(text: string): string {
  if (/^\.{0,2}$/.test(text)) throw new Failure(`"${text}" cannot be part of a path.`, "Check the name or id.");
  return encodeURIComponent(text);
}

/** One word of a POSIX shell command that we print for the user to run. */
export function shellWord(text: string): string {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

/** Text as JSON, or `undefined`. The parser's own error is dropped because it quotes the text. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
