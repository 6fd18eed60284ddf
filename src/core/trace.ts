/** The trace that `--verbose` and TF_LOG turn on. It never holds a header, a body, a query or an error's message. */

let write: ((line: string) => unknown) | undefined;

/** Sends each later line of the trace, without a line end, to `writeLine`. */
export function startTrace(writeLine: (line: string) => unknown): void {
  write = writeLine;
}

/** `line` must hold no secret and no control character. */
export function trace(line: string): void {
  write?.(line);
}

/** A URL as the trace shows it. The user name, password and query are left out, since they can hold a secret. */
export function traceable(url: URL): string {
  return `${url.protocol}//${url.host}${url.pathname}`;
}

const FRAME = /^ +at [\w .<>#$()/\\:@~+-]+$/;

/** Traces where an error was thrown. */
export function traceStack(error: unknown): void {
  if (!write || !(error instanceof Error)) return;
  // A message may quote a secret over several lines, so the frames are taken only from after its end.
  const stack = error.stack ?? "";
  const start = stack.indexOf(error.message);
  if (start < 0) return;
  const frames = stack.slice(start + error.message.length).split("\n");
  for (const frame of frames.filter((line) => FRAME.test(line))) trace(`  ${frame.trim()}`);
}
