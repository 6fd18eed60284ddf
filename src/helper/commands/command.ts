import type { ArgsDef, CommandMeta } from "citty";
import type { Flags } from "../flags.ts";
import type { Io } from "../io.ts";
import type { Screen } from "./screen.ts";

export interface Invocation<Args extends ArgsDef = ArgsDef> {
  /** As typed. `withInstalledSettings` adds those that `install` recorded. */
  flags: Flags<Args>;
  /** The arguments that are not flags, with all that follows `--`. */
  positionals: string[];
  io: Io;
  screen: Screen;
}

/** A citty command, whose `run` also gets the process and gives the exit status. */
export interface Command<Args extends ArgsDef = ArgsDef> {
  meta: CommandMeta;
  /** A positional argument, if one is declared, takes any number of values. */
  args: Args;
  /** The positional arguments are another program's command line, so they must follow `--`. */
  wrapsCommand?: boolean;
  run(invocation: Invocation<Args>): Promise<number>;
}

/** Types `run`'s flags by `args`, which the parser guarantees. */
export function defineCommand<const Args extends ArgsDef>(command: Command<Args>): Command {
  return command as Command;
}
