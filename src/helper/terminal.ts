import { closeSync, constants, openSync, writeSync } from "node:fs";
import { Failure } from "../core/failure.ts";
import { Secret } from "../core/secret.ts";
import type { Io } from "./io.ts";

/** The controlling terminal, which is there even when all three streams are pipes. */
function openTerminal({ platform }: Io, use: "read" | "write"): number | undefined {
  const device = platform === "win32" ? `\\\\.\\${use === "read" ? "CONIN$" : "CONOUT$"}` : "/dev/tty";
  try {
    return openSync(device, constants.O_RDWR);
  } catch {
    return undefined;
  }
}

export function tellTerminal(io: Io, text: string): void {
  const terminal = openTerminal(io, "write");
  if (terminal === undefined) return;
  try {
    writeSync(terminal, text);
  } catch {
    // The terminal has hung up, so nobody is there to be told.
  }
  closeSync(terminal);
}

/**
 * Asks each question on the terminal, without echo. Gives no answers when there is no terminal.
 * A second process asks, with the terminal as its stdin, since on Windows Bun can turn the echo off only there.
 * It asks them all, because a read of a terminal cannot be cancelled and would swallow the next answer.
 */
export async function askSecretly(io: Io, questions: string[]): Promise<Secret[]> {
  const terminal = questions.length > 0 ? openTerminal(io, "read") : undefined;
  if (terminal === undefined) return [];
  const child = Bun.spawn([io.executable, "prompt", ...questions], { stdin: terminal, stderr: "ignore" });
  const [answers, status] = await Promise.all([child.stdout.text(), child.exited]);
  closeSync(terminal);
  if (status !== 0) throw new Failure("Interrupted.");
  return answers.split("\0").map((answer) => new Secret(answer));
}
