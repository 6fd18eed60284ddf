import { closeSync, openSync, readdirSync, readSync, statSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { errorCode, Failure } from "../../../core/failure.ts";
import { readUpTo, shownPath } from "../../../core/files.ts";
import { isObject, parseJson } from "../../../core/text.ts";
import type { Io } from "../../io.ts";
import { CURES } from "../cures.ts";
import { type Content, damaged, type Source } from "../item.ts";
import { readSavedPlan } from "./saved-plan.ts";
import { readShowJson } from "./show-json.ts";
import { readBackendSettings, readState } from "./state.ts";
import { unzip } from "./zip.ts";

const MAX_FILE_MIB = 512;
const MAX_FILE_BYTES = MAX_FILE_MIB * 2 ** 20;
const HEAD_BYTES = 4096;

const TELLING_NAME = /\.tf(?:state|plan)(?:\.\d+)?(?:\.(?:backup|bak|old|orig|gz))?$/;
const BACKUP_NAME = /\.(?:backup|bak|old|orig)$/;
/** A zip whose first file belongs to a plan. The CLIs write `tfplan` first. */
const PLAN_HEAD = /^PK.{28}(?:tfplan|tfstate|tfconfig\/|\.terraform\.lock\.hcl)/s;
/** The first keys of each JSON format, as the CLIs write them and as sorted. */
const JSON_HEAD =
  /(?:"version":\s*\d+|"format_version":\s*"[\d.]+"),\s*"(?:terraform_version|serial)"|"(?:lineage|encrypted_data)":\s*"|"key_provider\.|"(?:check_results|provider_config|root_module|planned_values|resource_changes)":|"backend":\s*\{\s*"(?:type|config)"/;
/** State or `show -json` below a line that a wrapper of the CLI printed. */
const JSON_AFTER_LOG = /\n\{\s*"(?:format_)?version":\s*[\d."]+,\s*"terraform_version"/;

/** The files to read for one PATH: stdin, the file itself, or the state and plans under a folder. */
export function* sourcesAt(path: string, position: number, io: Io): Generator<Source> {
  if (path === "-") {
    const read = async (): Promise<Content> => {
      if (io.isTerminal("stdin")) throw new Failure("It is a terminal.", "Pipe state or a plan in.");
      return readBytes(await readUpTo(io.stdin(), MAX_FILE_BYTES)) ?? unrecognised();
    };
    yield { file: "-", read };
    return;
  }
  try {
    if (statSync(path).isDirectory()) yield* sourcesUnder(path);
    else yield { file: path, read: async () => (await readFile(path)) ?? unrecognised() };
  } catch (error) {
    yield unreadable(shownPath(path, `[path ${position}]`), error);
  }
}

/** Links to files are followed, and links to folders are not. */
function* sourcesUnder(folder: string): Generator<Source> {
  // On Windows, Bun cannot list ".".
  const entries = readdirSync(resolve(folder), { withFileTypes: true }).sort((a, b) => (a.name < b.name ? -1 : 1));
  for (const entry of entries) {
    const path = join(folder, entry.name);
    try {
      if (entry.isDirectory()) {
        if (entry.name !== ".git") yield* sourcesUnder(path);
      } else if (TELLING_NAME.test(path)) {
        yield { file: path, read: () => readByName(path) };
      } else if (entry.isFile() || statSync(path, { throwIfNoEntry: false })?.isFile()) {
        yield { file: path, read: () => readByContent(path) };
      }
    } catch (error) {
      if (errorCode(error) !== "ELOOP") yield unreadable(path, error);
    }
  }
}

async function readByName(path: string): Promise<Content> {
  const stats = statSync(path);
  if (!stats.isFile()) throw new Failure("It is not a regular file.", "To read it anyway, give its path.");
  // The CLIs leave this file empty when they move its state to a backend.
  if (basename(path) === "terraform.tfstate" && stats.size === 0) return { items: [] };
  return (await readFile(path)) ?? unrecognised();
}

async function readByContent(path: string): Promise<Content | undefined> {
  const bytes = head(path);
  const text = decode(bytes).trimStart();
  if (path.endsWith(".json") && JSON_AFTER_LOG.test(text)) {
    throw new Failure("It has other text before its JSON.", "Save the command's output alone.");
  }
  const isKnown = text.startsWith("{") ? JSON_HEAD.test(text) : PLAN_HEAD.test(bytes.toString("latin1"));
  return isKnown ? readFile(path) : undefined;
}

const unreadable = (file: string, error: unknown): Source => ({ file, read: () => Promise.reject(error) });

function unrecognised(): never {
  throw new Failure("It is not state, a saved plan or the output of `show -json`.");
}

function head(path: string): Buffer {
  const bytes = Buffer.alloc(HEAD_BYTES);
  const file = openSync(path, "r");
  try {
    return bytes.subarray(0, readSync(file, bytes));
  } finally {
    closeSync(file);
  }
}

/** Windows PowerShell writes UTF-16 when output is sent to a file. */
function decode(bytes: Buffer): string {
  return bytes.toString(bytes[0] === 0xff && bytes[1] === 0xfe ? "utf16le" : "utf8");
}

async function readFile(path: string): Promise<Content | undefined> {
  const content = await contentOf(path);
  return content && BACKUP_NAME.test(path) ? { ...content, note: undefined, cure: CURES.backup } : content;
}

async function contentOf(path: string): Promise<Content | undefined> {
  const file = Bun.file(path);
  const stats = statSync(path);
  if (!stats.isFile()) return readBytes(await readUpTo(file.stream(), MAX_FILE_BYTES));
  if (stats.size > MAX_FILE_BYTES) throw tooLarge();
  // Reading JSON as text saves a copy of the whole file.
  return head(path).toString("latin1", 0, 1) === "{" ? readJson(await file.text()) : readBytes(await file.bytes());
}

const tooLarge = (): Failure => new Failure(`It is over ${MAX_FILE_MIB} MiB, which is the limit.`);

/** Gives `undefined` for a file of another kind. */
function readBytes(input: Uint8Array | undefined): Content | undefined {
  if (!input) throw tooLarge();
  const bytes = Buffer.from(input.buffer, input.byteOffset, input.length);
  if (bytes.toString("latin1", 0, 4) === "PK\x03\x04") {
    const files = unzip(bytes);
    return files.has("tfplan") ? readSavedPlan(files) : undefined;
  }
  const text = decode(bytes).trim();
  if (text === "") throw new Failure("It is empty.", "Check the command that wrote it.");
  return text.startsWith("{") ? readJson(text) : undefined;
}

function readJson(text: string): Content | undefined {
  const json = parseJson(text);
  if (!isObject(json)) throw damaged();
  if (typeof json.encrypted_data === "string" && "encryption_version" in json) return { items: [], encrypted: true };
  if ("format_version" in json) {
    // `show -json` prints no more than the format's version for empty state.
    return "terraform_version" in json || Object.keys(json).length === 1 ? readShowJson(json) : undefined;
  }
  if (!("version" in json) || !("lineage" in json || "terraform_version" in json || "serial" in json)) return undefined;
  return json.version === 3 ? readBackendSettings(json) : readState(json);
}
