import { isObject, parseJson } from "../../../core/text.ts";
import { CURES } from "../cures.ts";
import { type Item, MAX_DEPTH, tooDeep } from "../item.ts";

const TOKEN =
  /(?:#|\/\/).*|\/\*[\s\S]*?(?:\*\/|$)|<<-?([\w-]+)\r?\n(|[\s\S]*?\n)[ \t]*\1[ \t]*(?=\r?\n|$)|[\p{L}\p{N}_.-]+|\n|\S/gu;
const TEMPLATE_TOKEN = /\\.|\$\$\{|%%\{|[$%]\{|["{}]/g;
/** The number of labels of a kind of block, where it is not one. */
const LABELS: Record<string, number> = { resource: 2, data: 2, ephemeral: 2, locals: 0, terraform: 0 };

interface Token {
  kind: "string" | "comment" | "other";
  text: string;
}

/** A string or comment, with the header of its top-level block and the names that lead to it there. */
interface Literal {
  header: string[];
  path: string[];
  text: string;
}

/**
 * The strings and comments of a file that a plan holds, such as `tfconfig/m-network/main.tf`. The CLI has already
 * accepted the file, so this only follows its braces. An item has marks if it belongs to a sensitive variable.
 */
export function readSource(file: string, text: string): Item[] {
  const [, module, extension] = /^tfconfig\/m-([^/]*)\/.*\.(json|tf|tofu)$/.exec(file) ?? [];
  if (extension === undefined) return [{ address: file, value: { text }, cure: CURES.configuration }];
  const prefix = module?.replace(/([^.]+)\.?/g, "module.$1.");
  const item = ([kind, ...labels]: string[], value: unknown, sensitive: boolean): Item => ({
    address: kind ? prefix + addressOf(kind, labels) : file,
    type: labels.length === 2 ? labels[0] : undefined,
    name: labels.length === 1 ? labels[0] : undefined,
    value,
    inSource: true,
    marks: sensitive ? { default: true } : undefined,
    cure: CURES.configuration,
  });
  if (extension === "json") {
    return jsonBlocks(parseJson(text.trim()), []).map(({ header, body }) =>
      item(header, body, header[0] === "variable" && isObject(body) && String(body.sensitive) === "true"),
    );
  }
  const literals = literalsIn(tokenize(text));
  const sensitive = new Set(literals.filter(declaresSensitive).map(({ header }) => header));
  return literals.map(({ header, path, text }) =>
    item(
      header,
      path.reduceRight<unknown>((inner, name) => ({ [name]: inner }), text),
      sensitive.has(header),
    ),
  );
}

function addressOf(kind: string, labels: string[]): string {
  if (kind === "resource") return labels.join(".");
  return [kind === "variable" ? "var" : kind, ...labels].join(".");
}

function declaresSensitive({ header, path, text }: Literal): boolean {
  return header[0] === "variable" && path.join() === "sensitive" && text === "true";
}

/** In JSON, each of a block's labels is a level of objects, and any level may be a list. */
function jsonBlocks(body: unknown, header: string[]): { header: string[]; body: unknown }[] {
  const labels = LABELS[header[0] ?? ""] ?? 1;
  return [body]
    .flat()
    .flatMap((part) =>
      header.length > labels || !isObject(part)
        ? [{ header, body: part }]
        : Object.entries(part).flatMap(([name, inner]) => jsonBlocks(inner, [...header, name])),
    );
}

function literalsIn(tokens: Token[]): Literal[] {
  const literals: Literal[] = [];
  /** The names of the open blocks and objects, below the top-level block. */
  const open: string[] = [];
  let header: string[] | undefined;
  let line: string[] = [];
  let name = "";
  const add = (text: string, ...path: string[]): void => {
    literals.push({ header: header ?? [], path: [...open, ...path].filter(Boolean), text });
  };
  for (const [at, { kind, text }] of tokens.entries()) {
    const symbol = kind === "other" ? text : "";
    const next = tokens[at + 1];
    if (kind === "comment") add(text, "(comment)");
    else if (symbol === "\n") line = [];
    else if (symbol === "{") {
      if (open.length > MAX_DEPTH) throw tooDeep();
      if (header) open.push(line.includes("=") ? name : (line[0] ?? name));
      header ??= line;
      line = [];
    } else if (symbol === "}") {
      if (open.length === 0) header = undefined;
      name = open.pop() ?? "";
    } else {
      const assigned = /^[=:]$/.test(line.at(-1) ?? "") && line.at(-2) === name;
      const whole = assigned && (next?.kind === "comment" || /^[\n,}]$/.test(next?.text ?? ""));
      if (next?.text === "=" || (next?.text === ":" && !line.includes("?"))) name = text;
      else if (whole && (kind === "string" || text === "true") && !/[$%]\{/.test(text)) add(text, name);
      else if (header && kind === "string") add(text, name, "(expression)");
      line.push(text);
    }
  }
  return literals;
}

function tokenize(source: string): Token[] {
  const tokens: Token[] = [];
  TOKEN.lastIndex = 0;
  for (let match = TOKEN.exec(source); match; match = TOKEN.exec(source)) {
    const [text, , heredoc] = match;
    if (text === '"') {
      TOKEN.lastIndex = endOfString(source, match.index);
      const quoted = source.slice(match.index, TOKEN.lastIndex);
      tokens.push({ kind: "string", text: String(parseJson(quoted) ?? quoted.slice(1, -1)) });
    } else if (heredoc !== undefined) tokens.push({ kind: "string", text: heredoc });
    else tokens.push({ kind: /^(?:#|\/[/*])/.test(text) ? "comment" : "other", text });
  }
  return tokens;
}

/** A string may hold `${…}`, which may hold braces and more strings. */
function endOfString(source: string, start: number): number {
  const open = ['"'];
  TEMPLATE_TOKEN.lastIndex = start + 1;
  while (open.length > 0) {
    const [token] = TEMPLATE_TOKEN.exec(source) ?? [];
    if (token === undefined) return source.length;
    const [closer, openers] = open.at(-1) === '"' ? ['"', ["${", "%{"]] : ["}", ['"', "{"]];
    if (token === closer) open.pop();
    else if (openers.includes(token)) open.push(token);
  }
  return TEMPLATE_TOKEN.lastIndex;
}
