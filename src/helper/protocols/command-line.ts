import { Failure } from "../../core/failure.ts";
import { readUpTo } from "../../core/files.ts";
import { COMMON_FLAGS, parseCommandLine, SETTINGS, type Settings, settingsIn } from "../flags.ts";
import type { Io } from "../io.ts";
import { CredentialStore } from "../store/credential-store.ts";
import { MAX_CREDENTIALS_BYTES } from "../store/credentials.ts";

export function asksForHelp(argv: string[]): boolean {
  return /^--?h(elp)?$/.test(argv.at(-1) ?? "");
}

/** A client's command line: the verb and its arguments, and any settings before them. */
export function parseVerb(argv: string[]): { words: string[]; typed: Settings } {
  const { flags, words, rest } = parseCommandLine(argv, { ...SETTINGS, ...COMMON_FLAGS });
  return { words: [...words, ...rest], typed: settingsIn(flags) };
}

/** The CLIs pass the installed settings themselves. For any other caller they are read from the CLIs' files. */
export async function storeFor(typed: Settings, io: Io): Promise<CredentialStore> {
  const settings = typed["vault-path"]
    ? typed
    : await (await import("../cli-setup/installed-settings.ts")).withInstalledSettings(typed, io);
  return new CredentialStore(settings, io, { oneDeadline: true });
}

/** All of stdin as text. */
export async function readRequest(io: Io): Promise<string> {
  const bytes = await readUpTo(io.stdin(), MAX_CREDENTIALS_BYTES, { drain: true });
  if (bytes) return new TextDecoder().decode(bytes);
  throw new Failure(`The input is over the limit of ${MAX_CREDENTIALS_BYTES / 1024} KiB.`, "Check what sends it.");
}
