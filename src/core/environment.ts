/** What a `main.ts` takes from its process and passes in. */
export interface Environment {
  env: Record<string, string | undefined>;
  platform: NodeJS.Platform;
  now(): number;
}

/** The first of these variables that is set. An empty variable is unset. */
export function firstSet(env: Environment["env"], ...names: string[]): { name: string; value: string } | undefined {
  return names.map((name) => ({ name, value: env[name]?.trim() ?? "" })).find(({ value }) => value);
}

export function homeOf({ env, platform }: Environment): string {
  // node:os is loaded last because it adds a fifth to the time of a `get`.
  return env[platform === "win32" ? "USERPROFILE" : "HOME"] || require("node:os").homedir();
}
