import { existsSync } from "node:fs";
import type { Environment } from "../../core/environment.ts";
import { errorCode, Failure } from "../../core/failure.ts";
import { withInstalledSettings } from "../cli-setup/installed-settings.ts";
import { tfeHost, tokenVariables, variableFor } from "../cli-setup/token-variables.ts";
import { NAME, SETTINGS } from "../flags.ts";
import type { Io } from "../io.ts";
import { CredentialStore, type Found } from "../store/credential-store.ts";
import { secretIn } from "../store/credentials.ts";
import { defineCommand, type Invocation } from "./command.ts";

/** Linux takes 128 KiB for a name and its value, and Windows a quarter of that. */
const MAX_VARIABLE_LENGTH = 32_000;

export const exec = defineCommand({
  meta: { description: "Run the command after -- with TF_TOKEN_* and TFE_TOKEN set, for tools that call no helper" },
  args: { command: { type: "positional", description: "The command and its arguments, after --." }, ...SETTINGS },
  wrapsCommand: true,
  async run(invocation) {
    const { positionals: argv, io, screen } = invocation;
    const [program] = argv;
    if (!program) throw new Failure(`exec needs a command, as in: ${NAME} exec -- terragrunt plan`);
    const file = Bun.which(program, { PATH: io.env.PATH });
    if (!file) {
      const exists = /[\\/]/.test(program) && existsSync(program);
      const problem = exists
        ? "is not executable. Check its mode."
        : "was not found. Check its name, its mode and PATH.";
      await io.stderr(`${NAME}: The command ${problem}\n`);
      return exists ? 126 : 127;
    }
    const env = withTokens(io.env, await readAll(invocation));
    await screen.endProgress();
    return io.become(file, argv, env).catch(async (error: unknown) => {
      await io.stderr(`${NAME}: The command cannot be run (${errorCode(error)}). ${likelyCause(file, argv, io)}\n`);
      return 126;
    });
  },
});

function likelyCause(file: string, argv: string[], { platform }: Io): string {
  if (platform !== "win32") return "Check its #! line, or narrow --hosts.";
  // Bun refuses these, since cmd.exe would run part of the argument as a command.
  if (/\.(cmd|bat)$/i.test(file) && argv.some((arg) => /["%&|<>^\r\n]/.test(arg))) {
    return 'A .cmd or .bat file cannot safely be given " % & | < > or ^. Run the program that it starts instead.';
  }
  return "Check that it is a Windows program, or narrow --hosts.";
}

/** The store is closed, and any login revoked, before the command takes over the process. */
async function readAll({ flags, io, screen }: Invocation<typeof SETTINGS>): Promise<Found[]> {
  const settings = await withInstalledSettings(flags, io);
  await using store = new CredentialStore(settings, io, { onProgress: screen.counter("Reading") });
  screen.progress("Asking Vault");
  return await store.getAll("terraform");
}

/** A variable that already holds a token wins, as it does over the helper. An empty one gives way. */
function withTokens(given: Environment["env"], secrets: Found[]): Environment["env"] {
  const env = { ...given };
  const variables = Map.groupBy(tokenVariables(given), ({ host }) => host);
  for (const { key, data } of secrets) {
    const token = secretIn(data, "token")?.reveal();
    if (token === undefined) continue;
    if (token.includes("\0") || token.length > MAX_VARIABLE_LENGTH) {
      throw new Failure(
        `The token of ${key.host} does not fit in a variable.`,
        "Store it again, or leave it out with --hosts.",
      );
    }
    const existing = variables.get(key.host) ?? [];
    for (const { name, empty } of existing) if (empty) delete env[name];
    const name = variableFor(key.host);
    if (name && existing.every(({ empty }) => empty)) env[name] = token;
    if (key.host === tfeHost(given) && !given.TFE_TOKEN?.trim()) env.TFE_TOKEN = token;
  }
  return env;
}
