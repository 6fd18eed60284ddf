import { conceal } from "../../core/conceal.ts";
import { Failure } from "../../core/failure.ts";
import { revealAsJson, Secret } from "../../core/secret.ts";
import { isObject, parseJson } from "../../core/text.ts";

/** A host's JSON object, in which every string is a Secret. */
export type Credentials = Record<string, unknown>;

export function secretIn(credentials: Credentials | undefined, field: "token" | "username"): Secret | undefined {
  const value = credentials?.[field];
  return value instanceof Secret ? value : undefined;
}

export function sameCredentials(a: Credentials | undefined, b: Credentials): boolean {
  const plain = (credentials: Credentials): unknown => JSON.parse(revealAsJson(credentials).json);
  return a !== undefined && Bun.deepEquals(plain(a), plain(b), true);
}

export const MAX_CREDENTIALS_BYTES = 256 * 1024;
const MAX_DEPTH = 64;
/** Vault's own limit on the entries of an array or object. */
const MAX_ENTRIES = 10_000;

const TOKEN = /("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|-?\d[\d.eE+-]*|[{}[\],]/g;

/** A credentials object that will come back equal from Vault. `undefined` stands for input past the size limit. */
export function parseCredentials(bytes: Uint8Array | undefined): Credentials {
  if (!bytes || bytes.length > MAX_CREDENTIALS_BYTES) {
    refuse(`are over the limit of ${MAX_CREDENTIALS_BYTES / 1024} KiB`);
  }
  let text: string;
  try {
    text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    refuse("are not UTF-8");
  }
  const value = parseJson(text);
  if (!isObject(value)) refuse('are not a JSON object, such as {"token": "…"}');
  const flaw = findFlaw(text);
  if (flaw) refuse(flaw);
  return conceal(value);
}

function refuse(why: string): never {
  throw new Failure(`The credentials ${why}. Nothing was stored.`, "Correct them, then try again.");
}

/** What in this valid JSON Vault would refuse or alter. It is described and never quoted. */
function findFlaw(json: string): string | undefined {
  if (hasDuplicateKey(json)) return "hold one key twice";
  const entries: number[] = [];
  for (const [token, string] of json.matchAll(TOKEN)) {
    if (string) {
      if (!(JSON.parse(string) as string).isWellFormed()) return "hold a lone UTF-16 surrogate";
    } else if (token === "{" || token === "[") {
      if (entries.push(1) > MAX_DEPTH) return `are nested deeper than the limit of ${MAX_DEPTH} levels`;
    } else if (token === "}" || token === "]") {
      entries.pop();
    } else if (token === ",") {
      const count = (entries.pop() ?? 0) + 1;
      if (count > MAX_ENTRIES) return `hold an array or object of over ${MAX_ENTRIES} entries`;
      entries.push(count);
    } else if (exactValue(token) !== exactValue(String(Number(token)))) {
      return "hold a number that Vault would round (write it as a string)";
    }
  }
  return undefined;
}

/** JSON.parse keeps the last of two equal keys in silence. */
export function hasDuplicateKey(json: string): boolean {
  const open: Set<string>[] = [];
  for (const [token, string = "", colon] of json.matchAll(TOKEN)) {
    if (token === "{") open.push(new Set());
    if (token === "}") open.pop();
    if (!colon) continue;
    const key = JSON.parse(string) as string;
    if (open.at(-1)?.has(key)) return true;
    open.at(-1)?.add(key);
  }
  return false;
}

/** One spelling for each decimal value, so that `1.0` and `1` compare equal, and `1e-400` and `0` do not. */
function exactValue(number: string): string {
  const match = /^(-?)(\d+)\.?(\d*)(?:e(.+))?$/i.exec(number);
  if (!match) return number;
  const [, sign, whole = "", fraction = "", exponent = "0"] = match;
  const digits = whole + fraction;
  const first = digits.search(/[1-9]/);
  if (first < 0) return "0";
  const last = [...digits].findLastIndex((digit) => digit !== "0");
  return `${sign}0.${digits.slice(first, last + 1)}e${whole.length - first + Number(exponent)}`;
}
