import { realpath } from "node:fs/promises";
import { Failure } from "../../core/failure.ts";
import { readIfPresent } from "../../core/files.ts";
import { isObject, parseJson } from "../../core/text.ts";
import { hasDuplicateKey } from "../store/credentials.ts";
import { writeAtomically } from "./write-atomically.ts";

export const CREDENTIALS_FILE = "credentials.tfrc.json";

interface Content {
  credentials: Record<string, unknown>;
}

const { rawJSON } = JSON as unknown as { rawJSON(text: string): unknown };

/** Numbers keep their digits, so that nothing is rounded on its way to Vault or back into the file. */
async function load(path: string): Promise<Content> {
  const text = (await readIfPresent(path, "credentials"))?.trim() || "{}";
  const refuse = (why: string): Failure =>
    new Failure(`${path} ${why}. It was left as it is.`, "Correct it, then try again.");
  const plain = parseJson(text);
  if (!isObject(plain) || !isObject(plain.credentials ?? {})) {
    throw refuse('is not JSON of the form {"credentials": {"HOST": {…}}}');
  }
  if (hasDuplicateKey(text)) throw refuse("holds one key twice");
  const content = JSON.parse(text, (_, value: unknown, context?: { source: string }) =>
    typeof value === "number" && context ? rawJSON(context.source) : value,
  ) as Partial<Content>;
  return { ...content, credentials: content.credentials ?? {} };
}

export interface FileEntry {
  name: string;
  json: string;
}

export async function readEntries(path: string): Promise<FileEntry[]> {
  return Object.entries((await load(path)).credentials).map(([name, value]) => ({ name, json: JSON.stringify(value) }));
}

/** The file is read again, so that an entry that a login changed in the meantime stays. */
export async function removeEntries(path: string, entries: FileEntry[]): Promise<void> {
  const content = await load(path);
  for (const { name, json } of entries) {
    if (JSON.stringify(content.credentials[name]) === json) delete content.credentials[name];
  }
  await writeAtomically(await realpath(path), `${JSON.stringify(content, null, 2)}\n`, 0o600);
}
