import { explain, Failure } from "../core/failure.ts";
import { firstWord, NAME, parseCommandLine, SETTINGS } from "./flags.ts";
import type { Io } from "./io.ts";
import { Call } from "./verbs.ts";

/** Runs one command line and gives its exit status. Only what the three verbs need is loaded up front. */
export async function run(argv: string[], io: Io): Promise<number> {
  const call = new Call(io);
  try {
    const verb = firstWord(argv);
    // The CLIs end a verb's command line with the host.
    if ((verb !== "get" && verb !== "store" && verb !== "forget") || /^--?h(elp)?$/.test(argv.at(-1) ?? "")) {
      return await (await import("./commands/index.ts")).runCommand(argv, io);
    }
    const line = parseCommandLine(argv, SETTINGS);
    const [, host, ...extra] = line.words;
    if (host === undefined || extra.length + line.rest.length > 0) {
      throw new Failure(`${verb} takes one host.`, `Run \`${NAME} ${verb} app.terraform.io\`.`);
    }
    // A CLI passes the installed flags itself. A person at a shell does not.
    const flags = line.flags["vault-path"]
      ? line.flags
      : await (await import("./cli-setup/configuration.ts")).withInstalledSettings(line.flags, io);
    await call[verb](flags, host);
    return 0;
  } catch (error) {
    await call.beforeFailing(argv, error).catch(() => {});
    await io.stderr(`${NAME}: ${explain(error)}\n`);
    return 1;
  }
}
