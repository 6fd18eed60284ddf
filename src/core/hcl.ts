import { Failure } from "./failure.ts";
import { parseJson } from "./text.ts";

/** Where an entry lies in the text, as offsets. */
export interface Span {
  start: number;
  valueStart: number;
  end: number;
}

/** A block's entries in order. A key may repeat, and `a "b" {}` is the same as `a = { b = {} }`. */
export class Block {
  readonly entries: [string, HclValue][] = [];
  /** One for each entry. */
  readonly spans: Span[] = [];

  all(key: string): HclValue[] {
    return this.entries.filter(([name]) => name === key).map(([, value]) => value);
  }

  /** The text under a key, with any list flattened. */
  texts(key: string): string[] {
    return this.all(key)
      .flat()
      .filter((value) => typeof value === "string");
  }

  /** The blocks directly in this one, each with its key or label. */
  children(): [string, Block][] {
    return this.entries.flatMap(([key, value]) =>
      [value].flat().flatMap((body): [string, Block][] => (body instanceof Block ? [[key, body]] : [])),
    );
  }

  blocks(key: string): Block[] {
    return this.all(key)
      .flat()
      .filter((value) => value instanceof Block);
  }
}

export type HclValue = string | Block | HclValue[];

const MAX_DEPTH = 100;
const TOKEN =
  /(?<skip>[\s,]+|(?:#|\/\/).*|\/\*[\s\S]*?\*\/)|"(?:[^"\\\n]|\\.)*"|<<-?(?<tag>\w+)[ \t]*\r?\n(?<heredoc>[\s\S]*?)^\s*\k<tag>[ \t]*\r?$|[\p{L}\p{N}_.+-]+|[{}[\]=:]/muy;

/**
 * Reads HCL 1 or JSON, the two forms of Vault's and the CLIs' configuration. Every scalar comes back as text.
 * Errors give a line and never its content, since these files hold tokens.
 * With `strict`, it also refuses the slips that it can read past but HashiCorp's parser cannot.
 */
export function parseHcl(text: string, path: string, { strict = false } = {}): Block {
  const json = text.trimStart().startsWith("{");
  let at = 0;
  let tokenStart = 0;
  let afterComma = false;

  function fail(): never {
    const line = text.slice(0, at).split("\n").length;
    throw new Failure(`${path} is not valid HCL or JSON at line ${line}.`, "Correct it, then try again.");
  }

  /** The next token, or "" at the end. */
  function next(): string {
    afterComma = false;
    while (at < text.length) {
      TOKEN.lastIndex = at;
      const match = TOKEN.exec(text) ?? fail();
      tokenStart = at;
      at = TOKEN.lastIndex;
      if (match.groups?.tag) return JSON.stringify(match.groups.heredoc);
      if (strict && (json ? /^[#/=]/ : /^:/).test(match[0])) fail();
      if (!match.groups?.skip) return match[0];
      afterComma ||= /^\s*,/.test(match[0]);
    }
    return "";
  }

  function scalar(token: string): string {
    if (token.startsWith('"')) return (parseJson(token.replaceAll("\t", "\\t")) as string | undefined) ?? fail();
    return /^[{}[\]=:]?$/.test(token) ? fail() : token;
  }

  function value(token: string, depth: number): HclValue {
    if (depth > MAX_DEPTH) fail();
    if (token === "{") return block(next(), "}", depth + 1);
    if (strict && !/^(["[]|-?\.?\d|true$|false$|null$)/.test(token)) fail();
    if (token !== "[") return scalar(token);
    const items: HclValue[] = [];
    for (let item = next(); item !== "]"; item = next()) {
      if (strict && !json && items.length > 0 && !afterComma) fail();
      items.push(value(item, depth + 1));
    }
    return items;
  }

  function addEntry(target: Block, key: string, depth: number): Block {
    if (depth > MAX_DEPTH) fail();
    const [name, start] = [scalar(key), tokenStart];
    const after = next();
    const assigned = after === "=" || after === ":";
    const first = assigned ? next() : after;
    const valueStart = tokenStart;
    // What is neither assigned nor a body is a label.
    target.entries.push([
      name,
      assigned || first === "{" ? value(first, depth) : addEntry(new Block(), first, depth + 1),
    ]);
    target.spans.push({ start, valueStart, end: at });
    return target;
  }

  function block(first: string, end: string, depth: number): Block {
    const result = new Block();
    for (let key = first; key !== end; key = next()) addEntry(result, key, depth);
    return result;
  }

  const first = next();
  return first === "{" && (json || !strict) ? block(next(), "}", 0) : block(first, "", 0);
}

/** A quoted HCL string. `${` is escaped because HCL's scanner would look for its closing brace. */
export function hclString(text: string): string {
  return JSON.stringify(text).replaceAll("${", "\\u0024{");
}
