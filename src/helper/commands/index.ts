import { type ArgsDef, renderUsage } from "citty";
import { Failure } from "../../core/failure.ts";
import { VERSION } from "../../core/version.ts";
import { COMMAND_FLAGS, type CommandLine, NAME, refuseOtherFlags, SETTINGS } from "../flags.ts";
import type { Io } from "../io.ts";
import type { Command } from "./command.ts";
import { doctor } from "./doctor.ts";
import { exec } from "./exec.ts";
import { importFile } from "./import.ts";
import { install } from "./install.ts";
import { list } from "./list.ts";
import { policy } from "./policy.ts";
import { reveal } from "./reveal.ts";
import { Screen } from "./screen.ts";
import { uninstall } from "./uninstall.ts";

const COMMANDS: Record<string, Command> = {
  install,
  uninstall,
  import: importFile,
  doctor,
  list,
  policy,
  exec,
  reveal,
};

const VERBS = {
  get: "Print HOST's credentials, or {} if there are none",
  store: "Replace HOST's credentials with the JSON object on stdin",
  forget: "Remove every version of HOST's credentials",
};

export async function runCommand({ flags, words, rest }: CommandLine, io: Io): Promise<number> {
  const screen = new Screen(io);
  const [word, ...extra] = words;
  const command = word !== undefined && Object.hasOwn(COMMANDS, word) ? COMMANDS[word] : undefined;
  if (flags.help && extra.length === 0) {
    await screen.print(await usage(screen, word, command));
    return 0;
  }
  if (flags.version && word === undefined) {
    await screen.print(`${NAME} ${VERSION}`);
    return 0;
  }
  if (word === undefined || !command) {
    throw new Failure(
      `${word === undefined ? "A verb or command is needed" : `Unknown verb or command "${word}"`}.`,
      `Run \`${NAME} --help\` for the list.`,
    );
  }
  if (extra.length > 0 || (rest.length > 0 && command !== exec)) {
    throw new Failure(
      command === exec
        ? `Put -- before the command: ${NAME} exec -- COMMAND`
        : `${word} takes flags only. Run \`${NAME} ${word} --help\`.`,
    );
  }
  refuseOtherFlags(flags, command.flags ?? [], word);
  try {
    return await command.run({ flags, rest, io, screen });
  } finally {
    await screen.endProgress();
  }
}

async function usage(screen: Screen, word: string | undefined, command: Command | undefined): Promise<string> {
  const own = Object.fromEntries(command?.flags?.map((name) => [name, COMMAND_FLAGS[name]]) ?? []);
  const args: ArgsDef = Object.fromEntries(
    Object.entries({ ...own, ...SETTINGS }).map(([name, flag]) => [name, { type: "string", ...flag }]),
  );
  const summaries = [
    ...Object.entries(VERBS),
    ...Object.entries(COMMANDS).map(([name, { description }]) => [name, description]),
  ];
  const text = await renderUsage(
    command
      ? { meta: { name: `${NAME} ${word}`, description: command.description }, args }
      : {
          meta: { name: NAME, version: VERSION, description: "Keeps OpenTofu's and Terraform's tokens in Vault" },
          args,
          subCommands: Object.fromEntries(summaries.map(([name, description]) => [name, { meta: { description } }])),
        },
  );
  // citty colours pipes too, and its backticks and padding are for Markdown.
  const lines = Bun.stripANSI(text).replaceAll("`", "").split("\n");
  return lines
    .map((line) => line.trimEnd().replace(/^(USAGE|OPTIONS|COMMANDS)/, (heading) => screen.style("bold", heading)))
    .join("\n");
}
