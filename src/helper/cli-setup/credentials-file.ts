import { realpath } from "node:fs/promises";
import { Failure } from "../../core/failure.ts";
import { readIfPresent } from "../../core/files.ts";
import { Block, type HclValue, parseHcl, type Span } from "../../core/hcl.ts";
import { Secret } from "../../core/secret.ts";
import { isObject, parseJson } from "../../core/text.ts";
import { hasDuplicateKey } from "../store/credentials.ts";
import { writeAtomically } from "./write-atomically.ts";

/** The file that `login` writes. It is the only one that we edit: the others are people's own. */
export const CREDENTIALS_FILE = "credentials.tfrc.json";

/** One host's credentials in a file of the CLIs' configuration. */
export interface FileEntry {
  file: string;
  name: string;
  /** Numbers keep their digits, so that nothing is rounded on its way to Vault. */
  json: Secret;
  span: Span;
  lines(): string;
}

const { rawJSON } = JSON as unknown as { rawJSON(text: string): unknown };

/** The CLIs tell JSON from HCL by the first character, whatever the file's name. */
const isJson = (text: string): boolean => text.trimStart().startsWith("{");

const withoutTrailingCommas = (json: string): string => json.replace(/("[^"\\]*(?:\\.[^"\\]*)*")|,(?=\s*[\]}])/g, "$1");

export async function readEntries(file: string): Promise<FileEntry[]> {
  return entriesIn((await readIfPresent(file, "CLI configuration")) ?? "", file);
}

function entriesIn(text: string, file: string): FileEntry[] {
  if (isJson(text) && file.endsWith(CREDENTIALS_FILE)) requireRewritable(text, file);
  const root = parseHcl(text, file);
  const lineAt = (offset: number): number => text.slice(0, offset).split("\n").length;
  return withSpans(root)
    .filter(({ key }) => key === "credentials")
    .flatMap((outer) => {
      const hosts = [outer.value].flat().flatMap((block) => (block instanceof Block ? withSpans(block) : []));
      return hosts.map((host) => {
        // A host that is alone in its block takes the word `credentials` with it.
        const span = hosts.length === 1 ? outer.span : host.span;
        const lines = (): string => {
          const [first, last] = [lineAt(span.start), lineAt(span.end)];
          return first === last ? `line ${first}` : `lines ${first} to ${last}`;
        };
        return { file, name: host.key, json: new Secret(toJson(host, text)), span, lines };
      });
    });
}

interface Entry {
  key: string;
  value: HclValue;
  span: Span;
}

function withSpans({ entries, spans }: Block): Entry[] {
  return entries.map(([key, value], at) => ({ key, value, span: spans[at] as Span }));
}

function toJson({ value, span }: Entry, text: string): string {
  if (value instanceof Block) {
    return `{${withSpans(value).map((entry) => `${JSON.stringify(entry.key)}:${toJson(entry, text)}`)}}`;
  }
  // HCL writes numbers, booleans and lists as JSON does.
  const source = text.slice(span.valueStart, span.end);
  return /^["<]/.test(source) ? JSON.stringify(value) : withoutTrailingCommas(source);
}

/** Refuses JSON that could not be written back without losing something. */
function requireRewritable(text: string, file: string): void {
  const refuse = (why: string): Failure =>
    new Failure(`${file} ${why}. It was left as it is.`, "Correct it, then try again.");
  const content = parseJson(withoutTrailingCommas(text));
  if (!isObject(content) || !isObject(content.credentials ?? {})) {
    throw refuse('is not JSON of the form {"credentials": {"HOST": {…}}}');
  }
  if (hasDuplicateKey(text)) throw refuse("holds one key twice");
}

/** The file is read again, so that an entry that a login changed in the meantime stays. Gives the names removed. */
export async function removeEntries(file: string, moved: FileEntry[]): Promise<Set<string>> {
  const text = (await readIfPresent(file, "CLI configuration")) ?? "";
  const known = new Map(moved.map(({ name, json }) => [name, json.reveal()]));
  const unchanged = entriesIn(text, file).filter(({ name, json }) => known.get(name) === json.reveal());
  if (unchanged.length > 0) {
    const rest = isJson(text) ? jsonWithout(unchanged, text) : hclWithout(unchanged, text);
    await writeAtomically(await realpath(file), rest, 0o600);
  }
  return new Set(unchanged.map(({ name }) => name));
}

function jsonWithout(entries: FileEntry[], text: string): string {
  const content = JSON.parse(withoutTrailingCommas(text), (_, value: unknown, context?: { source: string }) =>
    typeof value === "number" && context ? rawJSON(context.source) : value,
  ) as { credentials: Record<string, unknown> };
  for (const { name } of entries) delete content.credentials[name];
  return `${JSON.stringify(content, null, 2)}\n`;
}

function hclWithout(entries: FileEntry[], text: string): string {
  const cut = (rest: string, { span }: FileEntry): string =>
    rest.slice(0, span.start) + rest.slice(span.end).replace(/^[ \t]*,?\r?\n?/, "");
  // `login` and `logout` read this file as JSON, which a blank one is not.
  const rest = entries.reduceRight(cut, text);
  return rest.trim() ? rest : "{}\n";
}
