import { explain } from "../core/failure.ts";
import { startTrace } from "../core/trace.ts";
import { DOCKER_NAME, GIT_NAME, NAME, ownArguments } from "./flags.ts";
import type { Io } from "./io.ts";
import { terraformVerb } from "./protocols/terraform.ts";

/** Runs one command line and gives its exit status. Only what Terraform's verbs need is loaded up front. */
export async function run(argv: string[], io: Io): Promise<number> {
  const say = (text: string) => io.stderr(`${NAME}: ${text}\n`);
  if (ownArguments(argv).some((arg) => /^--?verbose$/.test(arg))) startTrace(say);
  try {
    const name = /([^\\/]*?)(?:\.exe)?$/i.exec(io.calledAs)?.[1]?.toLowerCase();
    if (name === GIT_NAME) return await (await import("./protocols/git.ts")).runGit(argv, io);
    if (name === DOCKER_NAME) return await (await import("./protocols/docker.ts")).runDocker(argv, io);
    const verb = terraformVerb(argv);
    if (!verb) return await (await import("./commands/index.ts")).runCommand(argv, io);
    await verb(argv, io);
    return 0;
  } catch (error) {
    await say(explain(error));
    return 1;
  }
}
