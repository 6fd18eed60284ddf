import { Failure } from "./failure.ts";
import { parseJson } from "./text.ts";

/** A block's entries in order. A key may repeat, and `a "b" {}` is the same as `a = { b = {} }`. */
export class Block {
  constructor(readonly entries: [string, HclValue][]) {}

  all(key: string): HclValue[] {
    return this.entries.filter(([name]) => name === key).map(([, value]) => value);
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
 */
export function parseHcl(text: string, path: string): Block {
  let at = 0;

  function fail(): never {
    const line = text.slice(0, at).split("\n").length;
    throw new Failure(`${path} is not valid HCL or JSON at line ${line}.`, "Correct it, then try again.");
  }

  /** The next token, or "" at the end. */
  function next(): string {
    while (at < text.length) {
      TOKEN.lastIndex = at;
      const match = TOKEN.exec(text) ?? fail();
      at = TOKEN.lastIndex;
      if (match.groups?.tag) return JSON.stringify(match.groups.heredoc);
      if (!match.groups?.skip) return match[0];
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
    if (token !== "[") return scalar(token);
    const items: HclValue[] = [];
    for (let item = next(); item !== "]"; item = next()) items.push(value(item, depth + 1));
    return items;
  }

  function afterKey(depth: number): HclValue {
    const token = next();
    if (token === "=" || token === ":") return value(next(), depth);
    if (token === "{" || depth > MAX_DEPTH) return value(token, depth);
    return new Block([[scalar(token), afterKey(depth + 1)]]);
  }

  function block(first: string, end: string, depth: number): Block {
    const entries: Block["entries"] = [];
    for (let key = first; key !== end; key = next()) entries.push([scalar(key), afterKey(depth)]);
    return new Block(entries);
  }

  const first = next();
  return first === "{" ? block(next(), "}", 0) : block(first, "", 0);
}

/** A quoted HCL string. `${` is escaped because HCL's scanner would look for its closing brace. */
export function hclString(text: string): string {
  return JSON.stringify(text).replaceAll("${", "\\u0024{");
}
