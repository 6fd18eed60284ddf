import { errorCode, Failure } from "./failure.ts";

const MAX_FILE_MIB = 16;

/** A path for a message. One that names nothing is withheld, since it may be a secret that was given by mistake. */
export function shownPath(path: string, placeholder = "[path not shown]"): string {
  // Loaded here because a `get` that succeeds does not need it.
  const { existsSync } = require("node:fs") as typeof import("node:fs");
  return existsSync(path) ? path : placeholder;
}

/** A user's file as text, less any byte-order mark. Only a file that does not exist gives `undefined`. */
export async function readIfPresent(path: string, purpose: string): Promise<string | undefined> {
  const file = Bun.file(path);
  if (Number.isFinite(file.size) && file.size > MAX_FILE_MIB * 2 ** 20) {
    throw new Failure(`${path} (${purpose}) is over ${MAX_FILE_MIB} MiB.`, "Check that it is the right file.");
  }
  try {
    return await file.text();
  } catch (error) {
    const code = errorCode(error);
    if (code === "ENOENT" || code === "ENOTDIR") return undefined;
    throw new Failure(
      `Cannot read ${shownPath(path)} (${purpose}): ${code}.`,
      "Check that it is a file that you may read.",
    );
  }
}

export async function readText(path: string, purpose: string): Promise<string> {
  const text = await readIfPresent(path, purpose);
  if (text !== undefined) return text;
  throw new Failure(
    `The file (${purpose}) does not exist.`,
    "Check its path, which is not shown here in case it is the secret itself.",
  );
}

/** A stream's bytes, or `undefined` past the limit. With `drain`, the excess is read to its end and dropped. */
export async function readUpTo(
  stream: AsyncIterable<Uint8Array>,
  limit: number,
  { drain = false } = {},
): Promise<Uint8Array | undefined> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of stream) {
    size += chunk.length;
    if (size <= limit) chunks.push(chunk);
    else if (!drain) break;
  }
  return size <= limit ? new Uint8Array(Bun.concatArrayBuffers(chunks)) : undefined;
}
