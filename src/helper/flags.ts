import type { ArgsDef } from "citty";
import { Failure } from "../core/failure.ts";
import { VAULT_OPTIONS } from "../vault/options.ts";
import { refuseToken } from "./misplaced-token.ts";

export const NAME = "terraform-credentials-vault";
/** Under these names, the same executable speaks git's protocol and Docker's. */
export const GIT_NAME = "git-credential-vault";
export const DOCKER_NAME = "docker-credential-vault";

/** The flags that say where the secrets are and how to reach them. `install` records these. */
export const SETTINGS = {
  "vault-path": {
    valueHint: "PATH",
    description: "The secrets' folder in KV v2, such as secret/tf. Overrides TF_TOKEN_VAULT_PATH.",
  },
  "shared-paths": { valueHint: "LIST", description: "Folders to read after that one, in order, with commas between." },
  hosts: { valueHint: "LIST", description: "Serve only these hosts: names or *.suffix, with commas between." },
  ...VAULT_OPTIONS,
} satisfies ArgsDef;

/** The flags that every verb and command takes, and that `install` does not record. */
export const COMMON_FLAGS = {
  verbose: { type: "boolean", description: "Trace each request on stderr. No secret is shown." },
} satisfies ArgsDef;

/** The values of the flags that `Args` declares. */
export type Flags<Args extends ArgsDef> = {
  [Name in keyof Args]?: Args[Name] extends { type: "boolean" } ? boolean : string;
};

export type Settings = Flags<typeof SETTINGS>;

export function settingsIn(flags: Settings): Settings {
  return Object.fromEntries(Object.entries(flags).filter(([name]) => Object.hasOwn(SETTINGS, name)));
}

export interface CommandLine<Args extends ArgsDef> {
  flags: Flags<Args>;
  /** The arguments before `--` that are not flags. */
  words: string[];
  /** What follows `--`. */
  rest: string[];
}

/** One dash is as good as two, as in Go. A lone dash is a word. */
const FLAG = /^--?(?=.)([^=]*)(?:=(.*))?$/s;

/** Our own arguments, without those of a command that follows `--`. */
export function ownArguments(argv: string[]): string[] {
  return argv.includes("--") ? argv.slice(0, argv.indexOf("--")) : argv;
}

/** The verb or command. Settings may stand before it, since the CLIs put them there. */
export function firstWord(argv: string[]): string | undefined {
  const isSettingsValue = (at: number): boolean => {
    const [, name = "", inline] = FLAG.exec(argv[at - 1] ?? "") ?? [];
    return Object.hasOwn(SETTINGS, name) && inline === undefined;
  };
  return ownArguments(argv).find((arg, at) => !FLAG.test(arg) && !isSettingsValue(at));
}

/**
 * Reads a command line by citty's declarations. citty's own parser would let a misspelt or repeated flag pass.
 * No error quotes an argument, since it may be a secret that was given by mistake.
 */
export function parseCommandLine<Args extends ArgsDef>(argv: string[], args: Args): CommandLine<Args> {
  const declared = Object.keys(args).filter((name) => args[name]?.type !== "positional");
  const flags: Record<string, string | boolean> = {};
  const words: string[] = [];
  const rest = [...argv];
  for (let arg = rest.shift(); arg !== undefined && arg !== "--"; arg = rest.shift()) {
    const [, given, inline] = FLAG.exec(arg) ?? [];
    if (given === undefined) {
      words.push(arg);
      continue;
    }
    const name = given === "h" ? "help" : given;
    if (!declared.includes(name)) throw unknownFlag(given, argv.length - rest.length, declared);
    if (name in flags) throw new Failure(`--${name} is given twice.`, "Keep the one that you mean.");
    if (args[name]?.type === "boolean") {
      if (inline !== undefined) throw new Failure(`--${name} takes no value.`, `Write --${name} alone.`);
      flags[name] = true;
      continue;
    }
    const value = (inline ?? (rest[0]?.startsWith("-") ? undefined : rest.shift()))?.trim();
    // Empty means the root namespace, or no shared folder. Anywhere else it is a variable that someone forgot to set.
    if (value === undefined || (value === "" && !/namespace$|^shared-paths$/.test(name))) {
      throw new Failure(`--${name} needs a value.`, `Write --${name}=${args[name]?.valueHint}.`);
    }
    refuseToken(value, `--${name}`);
    flags[name] = value;
  }
  return { flags: flags as Flags<Args>, words, rest };
}

function unknownFlag(given: string, position: number, declared: string[]): Failure {
  const sharedLetters = (name: string): number => [...`${name} `].findIndex((letter, at) => letter !== given[at]);
  const [nearest = ""] = declared.toSorted((a, b) => sharedLetters(b) - sharedLetters(a));
  return new Failure(
    `Unknown flag in argument ${position}.`,
    sharedLetters(nearest) >= 2 ? `Did you mean --${nearest}?` : "Run the command with --help for its flags.",
  );
}
