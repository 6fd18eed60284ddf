import type { COMMAND_FLAGS, Flags } from "../flags.ts";
import type { Io } from "../io.ts";
import type { Screen } from "./screen.ts";

export interface Invocation {
  /** As typed. `withInstalledFlags` adds the rest. */
  flags: Flags;
  /** What follows `--`. */
  rest: string[];
  io: Io;
  screen: Screen;
}

export interface Command {
  description: string;
  flags?: (keyof typeof COMMAND_FLAGS)[];
  /** Gives the exit status. */
  run(invocation: Invocation): Promise<number>;
}
