import { errorCode, Failure } from "../../core/failure.ts";
import { mapInParallel } from "../../core/parallel.ts";
import { readSecret } from "../../vault/kv.ts";
import { withInstalledSettings } from "../cli-setup/configuration.ts";
import { NAME, SETTINGS } from "../flags.ts";
import { HostFilter } from "../hosts.ts";
import { folderPath, listHosts, verifiedFolder, withVault } from "../store.ts";
import { defineCommand } from "./command.ts";

/** Linux takes 128 KiB for a name and its value, and Windows a quarter of that. */
const MAX_VARIABLE_LENGTH = 32_000;

export const exec = defineCommand({
  meta: { description: "Run the command after -- with TF_TOKEN_* set, for tools that never call helpers" },
  args: { command: { type: "positional", description: "The command and its arguments, after --." }, ...SETTINGS },
  wrapsCommand: true,
  async run({ flags: typed, positionals: argv, io, screen }) {
    const [program] = argv;
    if (!program) throw new Failure(`exec needs a command, as in: ${NAME} exec -- terragrunt plan`);
    const file = Bun.which(program, { PATH: io.env.PATH });
    if (!file) {
      await io.stderr(`${NAME}: The command was not found, or is not executable. Check its name and PATH.\n`);
      return 127;
    }
    const flags = await withInstalledSettings(typed, io);
    const path = folderPath(flags, io);
    const filter = new HostFilter(flags.hosts);
    screen.progress("Asking Vault");
    const variables = await withVault(flags, io, async (vault) => {
      const folder = await verifiedFolder(vault, path);
      // In a variable's name `_` stands for a dot, so a host with an underscore would send its token to another host.
      const hosts = (filter.names ?? (await listHosts(vault, folder, filter))).filter((host) => !host.includes("_"));
      const variable = async (host: string) => {
        const token = (await readSecret(vault, folder.child(host))).data?.token;
        if (typeof token !== "string") return [];
        if (token.includes("\0") || token.length > MAX_VARIABLE_LENGTH) {
          throw new Failure(
            `The token of ${host} does not fit in a variable.`,
            "Store it again, or leave it out with --hosts.",
          );
        }
        return [[`TF_TOKEN_${host.replaceAll("-", "__").replaceAll(".", "_")}`, token]];
      };
      return (await mapInParallel(hosts, screen.counting("Reading", hosts.length, variable))).flat();
    });
    await screen.endProgress();
    // A variable that is already set wins, as it does over the helper.
    return io.become(file, argv, { ...Object.fromEntries(variables), ...io.env }).catch(async (error: unknown) => {
      await io.stderr(
        `${NAME}: The command cannot be run (${errorCode(error)}). Check its #! line, or narrow --hosts.\n`,
      );
      return 126;
    });
  },
});
