import type { ArgsDef } from "citty";
import { Failure } from "../core/failure.ts";
import { VAULT_OPTIONS, type VaultOptions } from "../vault/options.ts";

export const NAME = "terraform-credentials-vault";

/** The flags that `install` records, and that every verb and command takes. */
export const SETTINGS = {
  "vault-path": {
    valueHint: "PATH",
    description: "The secrets' folder in KV v2, such as secret/tf. Overrides TF_TOKEN_VAULT_PATH.",
  },
  hosts: { valueHint: "LIST", description: "Serve only these hosts: names or *.suffix, with commas between." },
  ...VAULT_OPTIONS,
} satisfies ArgsDef;

export const COMMAND_FLAGS = {
  json: { type: "boolean", description: "Print JSON." },
  "dry-run": { type: "boolean", description: "Show the plan and change nothing." },
  for: { valueHint: "USE", description: "read-write (default), read-only, or sink for a provider's vault_kv." },
  key: { valueHint: "FILE", description: "The RSA private key, in PEM." },
} satisfies ArgsDef;

const FLAGS: ArgsDef = { ...SETTINGS, ...COMMAND_FLAGS, help: { type: "boolean" }, version: { type: "boolean" } };

/** A switch that is given has the value "true". */
export type Flags = VaultOptions &
  Partial<Record<keyof typeof SETTINGS | keyof typeof COMMAND_FLAGS | "help" | "version", string>>;

export interface CommandLine {
  flags: Flags;
  words: string[];
  /** What follows `--`. */
  rest: string[];
}

/**
 * Stricter than citty's parser, which lets a misspelt flag pass. One dash is as good as two, as in Go.
 * No error quotes a value, which may be a secret that was given by mistake.
 */
export function parseCommandLine(argv: string[]): CommandLine {
  const flags: Record<string, string> = {};
  const words: string[] = [];
  const rest = [...argv];
  for (let arg = rest.shift(); arg !== undefined && arg !== "--"; arg = rest.shift()) {
    const [, given, inline] = /^--?([^=]*)(?:=(.*))?$/s.exec(arg) ?? [];
    if (given === undefined) {
      words.push(arg);
      continue;
    }
    const name = given === "h" ? "help" : given;
    if (!Object.hasOwn(FLAGS, name))
      throw new Failure(`Unknown flag --${name}.`, `Run \`${NAME} --help\` for the list.`);
    if (FLAGS[name]?.type === "boolean") {
      if (inline !== undefined) throw new Failure(`--${name} takes no value.`);
      flags[name] = "true";
      continue;
    }
    const value = (inline ?? (rest[0]?.startsWith("-") ? undefined : rest.shift()))?.trim();
    // An empty namespace is the root. Any other empty value is a variable that someone forgot to set.
    if (value === undefined || (value === "" && !name.endsWith("namespace"))) {
      throw new Failure(`--${name} needs a value.`, `Write --${name}=${FLAGS[name]?.valueHint}.`);
    }
    flags[name] = value;
  }
  return { flags, words, rest };
}

export function refuseOtherFlags(flags: Flags, own: string[], word: string): void {
  const other = Object.keys(flags).find((name) => !(name in SETTINGS) && !own.includes(name));
  if (other) throw new Failure(`${word} does not take --${other}.`, `Run \`${NAME} --help\`.`);
}
