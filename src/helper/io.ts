import type { Environment } from "../core/environment.ts";

/** All that the helper needs of its process. */
export interface Io extends Environment {
  arch: string;
  executable: string;
  /** The name or path that the program was started by. For a link, it is the link's. */
  calledAs: string;
  parentPid: number;
  stdin(): AsyncIterable<Uint8Array>;
  stdout(text: string): Promise<unknown>;
  stderr(text: string): Promise<unknown>;
  isTerminal(stream: "stdin" | "stdout" | "stderr"): boolean;
  /** Whether what is written to stdout is lost: it is closed, or a device such as /dev/null. */
  discardsStdout(): boolean;
  /** From now on, a signal that would end the process runs `cleanUp` first. */
  beforeSignal(cleanUp: () => Promise<void>): void;
  /** Becomes the command. Where the system cannot do that, it runs the command and gives its exit status. */
  become(file: string, argv: string[], env: Environment["env"]): Promise<number>;
}
