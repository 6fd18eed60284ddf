import { type ArgsDef, type CommandDef, renderUsage } from "citty";
import { Failure } from "../../core/failure.ts";
import { VERSION } from "../../core/version.ts";
import { COMMON_FLAGS, firstWord, NAME, parseCommandLine, SETTINGS } from "../flags.ts";
import type { Io } from "../io.ts";
import type { Command } from "./command.ts";
import { doctor } from "./doctor/index.ts";
import { exec } from "./exec.ts";
import { importTokens } from "./import.ts";
import { install } from "./install.ts";
import { list } from "./list.ts";
import { policy } from "./policy.ts";
import { prompt } from "./prompt.ts";
import { reveal } from "./reveal.ts";
import { scan } from "./scan.ts";
import { Screen } from "./screen.ts";
import { uninstall } from "./uninstall.ts";

const COMMANDS: Record<string, Command> = {
  install,
  uninstall,
  import: importTokens,
  doctor,
  list,
  policy,
  exec,
  reveal,
  scan,
  prompt,
};

const COMMAND_FLAGS = { ...COMMON_FLAGS, help: { type: "boolean", description: "Print this help." } } satisfies ArgsDef;

/** For the help alone: `run.ts` runs the verbs without loading this file. */
const VERBS: Record<string, CommandDef> = {
  get: { meta: { description: "Print HOST's credentials, or {} if there are none" } },
  store: { meta: { description: "Replace HOST's credentials with the JSON object on stdin" } },
  forget: { meta: { description: "Remove every version of HOST's credentials" } },
};

const MAIN = {
  meta: { name: NAME, version: VERSION, description: "Keeps OpenTofu's and Terraform's tokens in Vault" },
  args: { ...SETTINGS, ...COMMAND_FLAGS, version: { type: "boolean", description: "Print the version." } },
} as const;

export async function runCommand(argv: string[], io: Io): Promise<number> {
  const screen = new Screen(io);
  const name = firstWord(argv);
  const command = name !== undefined && Object.hasOwn(COMMANDS, name) ? COMMANDS[name] : undefined;
  if (name === undefined || !command) return describeProgram(argv, name, screen);

  const args = { ...command.args, ...COMMAND_FLAGS };
  const { flags, words, rest } = parseCommandLine(argv, args);
  if (flags.help) {
    await screen.print(await usage(screen, { meta: { ...command.meta, name: `${NAME} ${name}` }, args }));
    return 0;
  }
  const positionals = [...words.slice(1), ...rest];
  if (command.wrapsCommand && words.length > 1) {
    throw new Failure(`Put -- before the command: ${NAME} ${name} -- COMMAND`);
  }
  if (positionals.length > 0 && !Object.values(command.args).some(({ type }) => type === "positional")) {
    throw new Failure(`${name} takes flags only.`, `Run \`${NAME} ${name} --help\`.`);
  }
  try {
    return await command.run({ flags, positionals, io, screen });
  } finally {
    await screen.endProgress();
  }
}

/** Answers a command line that names no command: `--help`, `--version` or a mistake. */
async function describeProgram(argv: string[], word: string | undefined, screen: Screen): Promise<number> {
  const { flags } = parseCommandLine(argv, MAIN.args);
  if (flags.help) {
    if (word !== undefined && Object.hasOwn(VERBS, word)) return describeVerb(word, screen);
    const commands = Object.entries(COMMANDS).map(([name, { meta }]) => [name, { meta }]);
    const main = { ...MAIN, subCommands: { ...VERBS, ...Object.fromEntries(commands) } };
    await screen.print(await usage(screen, main));
  } else if (flags.version && word === undefined) {
    await screen.print(`${NAME} ${VERSION}`);
  } else {
    const problem = word === undefined ? "A verb or command is needed." : "Unknown verb or command.";
    throw new Failure(problem, `Run \`${NAME} --help\` for the list.`);
  }
  return 0;
}

async function describeVerb(verb: string, screen: Screen): Promise<number> {
  const host = { type: "positional", description: "Such as app.terraform.io." } as const;
  const meta = { ...VERBS[verb]?.meta, name: `${NAME} ${verb}` };
  await screen.print(await usage(screen, { meta, args: { host, ...SETTINGS, ...COMMAND_FLAGS } }));
  return 0;
}

async function usage(screen: Screen, command: CommandDef): Promise<string> {
  // citty colours pipes too, and its backticks and padding are for Markdown.
  const lines = Bun.stripANSI(await renderUsage(command))
    .replaceAll("`", "")
    .split("\n");
  return lines
    .map((line) =>
      line.trimEnd().replace(/^(USAGE|ARGUMENTS|OPTIONS|COMMANDS)/, (heading) => screen.style("bold", heading)),
    )
    .join("\n");
}
