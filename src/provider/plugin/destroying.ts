import { readFileSync } from "node:fs";
import type { Environment } from "../../core/environment.ts";

/**
 * Whether the CLI that started us runs `destroy`. That begins with an ordinary plan, which the protocol does not
 * tell apart from any other, so only the command line shows it. Where that cannot be read, the answer is no.
 */
export function isDestroying(parentPid: number, { env, platform }: Environment): boolean {
  if (platform === "win32") return false;
  let words: string[];
  try {
    words =
      platform === "linux"
        ? readFileSync(`/proc/${parentPid}/cmdline`, "utf8").split("\0")
        : Bun.spawnSync(["/bin/ps", "-o", "args=", "-p", String(parentPid)])
            .stdout.toString()
            .trim()
            .split(" ");
  } catch {
    return false;
  }
  const command = words.slice(1).find((word) => !word.startsWith("-"));
  const more = `${env.TF_CLI_ARGS} ${env[`TF_CLI_ARGS_${command}`]}`.split(/\s+/);
  return command === "destroy" || [...words, ...more].some((word) => /^--?destroy(=true)?$/.test(word));
}
