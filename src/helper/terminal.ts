import { closeSync, constants, openSync, writeSync } from "node:fs";
import { ReadStream } from "node:tty";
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

/** Asks without echo. Gives `undefined` when there is no terminal. */
export async function askSecretly(io: Io, prompt: string): Promise<Secret | undefined> {
  const terminal = openTerminal(io, "read");
  if (terminal === undefined) return undefined;
  const keyboard = new ReadStream(terminal).setRawMode(true).setEncoding("utf8");
  tellTerminal(io, prompt);
  try {
    const typed: string[] = [];
    for await (const keys of keyboard.iterator({ destroyOnReturn: false })) {
      for (const key of keys as string) {
        if (key === "\r" || key === "\n") return new Secret(typed.join(""));
        if (key === "\x03" || key === "\x04") throw new Failure("Interrupted.");
        if (key === "\x7f" || key === "\b") typed.pop();
        else typed.push(key);
      }
    }
    return undefined;
  } finally {
    keyboard.setRawMode(false).destroy();
    tellTerminal(io, "\n");
  }
}
