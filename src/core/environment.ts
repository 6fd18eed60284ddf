/** What a `main.ts` takes from its process and passes in. */
export interface Environment {
  env: Record<string, string | undefined>;
  platform: NodeJS.Platform;
  now(): number;
}

/** A value, with the name of the variable or flag that gave it. */
export interface Setting {
  name: string;
  value: string;
}

/** The first of these variables that is set. An empty variable is unset. */
export function firstSet(env: Environment["env"], ...names: string[]): Setting | undefined {
  return names.map((name) => ({ name, value: env[name]?.trim() ?? "" })).find(({ value }) => value);
}

export function homeOf({ env, platform }: Environment): string {
  // node:os is loaded only if the variable is unset, because it adds a fifth to the time of a `get`.
  return env[platform === "win32" ? "USERPROFILE" : "HOME"] || require("node:os").homedir();
}
