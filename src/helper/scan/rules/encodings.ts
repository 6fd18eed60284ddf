import { isUtf8 } from "node:buffer";
import { gunzipSync } from "node:zlib";
import { errorCode, Failure } from "../../../core/failure.ts";
import { isObject, parseJson } from "../../../core/text.ts";
import { MAX_DEPTH, tooDeep } from "../item.ts";
import { isNamedLikeSecret, nameOf } from "./names.ts";

/** Text that lies inside a string. */
export interface Part {
  text: string;
  /** It is a member of JSON, or the value in `NAME=VALUE`, whose name is a secret's. */
  named: boolean;
}

interface Member {
  name: string;
  text: string;
}

const NO_PARTS: Part[] = [];
const MAX_LAYERS = 8;
const MAX_GUNZIPPED_MIB = 256;

/** Nine ASCII characters in base64. Where they lie in a longer run tells at which offset to decode it. */
const ASCII_IN_BASE64 = new RegExp("[ACDI-Za-f][A-HQ-Xg-nw-z0-3][ABEFIJMNQRUVYZcdghklopstwx014589][\\w+/-]".repeat(3));
const ALL_ASCII_IN_BASE64 = new RegExp(`(?=${ASCII_IN_BASE64.source})`, "g");
const GZIP_IN_BASE64 = "H4sI";
/** The end of eight characters in base64, which is the shortest secret that is looked for inside other text. */
const PADDED_BASE64 = /=(?!\w)(?<=[\w+/]{11}=)/;
const WHOLLY_BASE64 = /^[A-Za-z0-9+/]+={0,2}$/;
const BASE64_RUN = /[\w+/-]{8,}(?:\r?\n[ \t]*[\w+/-]+)*/g;
const ASSIGNMENT =
  /(?:pass(?:word|wd|phrase)?|pwd|secret|token|key)["']?[ \t]*(?:=|: |:(?="))[ \t]*["']?([^\s"',;&\\]{8,})/gi;
/** What is assigned in scripts and prose: a word, a variable or a call. */
const CODE = /^(?:[A-Za-z][a-z._-]+|[A-Z_]+|[a-z_]+(?:\.[A-Za-z_]\w*)+|[a-z_.]+[([].*|[$`%{(<].*)$/;

/** Opens the JSON, base64, gzip and escapes in the strings of one file. */
export class Unfolder {
  #gunzipped = 0;

  /** All that lies inside the text, at any layer. */
  partsOf(text: string): Part[] {
    const parts: Part[] = [];
    this.#open(text, parts, 0);
    return parts.length === 0 ? NO_PARTS : parts;
  }

  #open(text: string, parts: Part[], layer: number): void {
    if (text.length < 8 || layer > MAX_LAYERS) return;
    const members = jsonMembers(text);
    if (members) {
      const escaped = text.includes("\\");
      for (const member of members) {
        // Without escapes, a member can be seen in the text itself.
        const named = isNamedLikeSecret(member.name, member.text);
        if (named || escaped) parts.push({ text: member.text, named });
        this.#open(member.text, parts, layer + 1);
      }
      return;
    }
    if (/=|:[ "]/.test(text)) addAssignments(text, parts);
    for (const decoded of this.#decode(text)) {
      parts.push({ text: decoded, named: false });
      this.#open(decoded, parts, layer + 1);
    }
  }

  #decode(text: string): string[] {
    // Escapes are opened first, since base64 is found again in what they give.
    const unescaped = withoutEscapes(text);
    if (unescaped !== text) return [unescaped];
    if (
      ASCII_IN_BASE64.test(text) ||
      text.includes(GZIP_IN_BASE64) ||
      (text.includes("=") && PADDED_BASE64.test(text))
    ) {
      // A Vault token is base64 of another, which would make a finding of a wrapping token of ours.
      const runs = text.replace(/\bhv[sbr]\.[\w-]+/g, " ").match(BASE64_RUN) ?? [];
      return runs.flatMap((run) => this.#decodeBase64(run.replace(/\s/g, "")));
    }
    // Text in another script has no run of ASCII.
    const bytes = text.length % 4 === 0 && WHOLLY_BASE64.test(text) ? Buffer.from(text, "base64") : undefined;
    return bytes && isUtf8(bytes) ? [bytes.toString()] : [];
  }

  #decodeBase64(run: string): string[] {
    const gzip = run.indexOf(GZIP_IN_BASE64);
    const gunzipped = gzip < 0 ? undefined : this.#gunzip(Buffer.from(run.slice(gzip), "base64"));
    if (gunzipped !== undefined) return [gunzipped];
    const offsets = new Set([0]);
    for (const { index } of run.matchAll(ALL_ASCII_IN_BASE64)) offsets.add(index % 4);
    // Dropping the zero bytes opens ASCII in UTF-16, which is how PowerShell takes an encoded command.
    return [...offsets].map((offset) => Buffer.from(run.slice(offset), "base64").toString().replaceAll("\0", ""));
  }

  #gunzip(bytes: Buffer): string | undefined {
    try {
      const text = gunzipSync(bytes, { maxOutputLength: MAX_GUNZIPPED_MIB * 2 ** 20 - this.#gunzipped + 1 });
      this.#gunzipped += text.length;
      return text.toString();
    } catch (error) {
      if (errorCode(error).startsWith("Z_")) return undefined;
      throw new Failure(`Its gzipped values unpack to more than ${MAX_GUNZIPPED_MIB} MiB, which is the limit.`);
    }
  }
}

/** Opens the escapes of JSON and of URLs. */
function withoutEscapes(text: string): string {
  const unescaped = text.includes("\\")
    ? text.replace(/\\(?:u[0-9a-fA-F]{4}|["\\/nrt])/g, (sequence) => JSON.parse(`"${sequence}"`))
    : text;
  if (unescaped !== text || !text.includes("%")) return unescaped;
  return text.replace(/(?:%[0-9A-F]{2})+/g, (run) => Buffer.from(run.replaceAll("%", ""), "hex").toString());
}

/** The strings and numbers in a text that is a JSON object or array. */
export function jsonMembers(text: string): Member[] | undefined {
  const json = /^\s*[[{]/.test(text) ? parseJson(text) : undefined;
  return json === undefined ? undefined : members(json, "", [], 0);
}

function members(json: unknown, name: string, found: Member[], depth: number): Member[] {
  if (depth > MAX_DEPTH) throw tooDeep();
  if (typeof json === "string" || typeof json === "number") found.push({ name, text: String(json) });
  else if (Array.isArray(json)) for (const element of json) members(element, name, found, depth + 1);
  else if (isObject(json)) for (const key in json) members(json[key], nameOf(json, key), found, depth + 1);
  return found;
}

/** `DB_PASSWORD=…` in a script or a connection string, and `password: …` in YAML. */
function addAssignments(text: string, parts: Part[]): void {
  ASSIGNMENT.lastIndex = 0;
  for (let match = ASSIGNMENT.exec(text); match; match = ASSIGNMENT.exec(text)) {
    const [assignment, value = ""] = match;
    const start = /[\w.-]*$/.exec(text.slice(Math.max(0, match.index - 40), match.index))?.[0];
    const name = `${start}${/^\w+/.exec(assignment)?.[0]}`;
    if (!CODE.test(value) && isNamedLikeSecret(name, value)) parts.push({ text: value, named: true });
  }
}
