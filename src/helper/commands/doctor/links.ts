import { existsSync } from "node:fs";
import { basename } from "node:path";
import { sameContent } from "../../cli-setup/installed-files.ts";
import { linksIn } from "../../cli-setup/links.ts";
import { bothPlaces } from "../../cli-setup/places.ts";
import { readReceipt } from "../../cli-setup/receipt.ts";
import { GIT_NAME, NAME } from "../../flags.ts";
import type { Io } from "../../io.ts";
import type { Screen } from "../screen.ts";
import { type Check, failed, passed, warned } from "./check.ts";

/** Whether git and OCI clients will find the names that `install --link` made. */
export async function checkLinks(io: Io, screen: Screen): Promise<Check[]> {
  const folders = new Set(bothPlaces(io).map(({ configFolder }) => configFolder));
  const receipts = await Promise.all([...folders].map(readReceipt));
  const links = linksIn(receipts.flatMap((receipt) => receipt?.files ?? []));
  const checks: Check[] = [];
  // A name that was linked twice is judged by its newest link.
  for (const [name, path] of new Map(links.map((link) => [basename(link, ".exe"), link]))) {
    checks.push(await checkLink(name, path, io, screen));
    if (name === GIT_NAME) checks.push(...(await checkGit(io)));
  }
  return checks;
}

async function checkLink(name: string, path: string, io: Io, screen: Screen): Promise<Check> {
  const link = `Run \`${NAME} install --link=DIR\` with a folder that is early on PATH.`;
  if (!existsSync(path)) return failed(name, `${screen.path(path)} is missing.`, link);
  const found = Bun.which(name, { PATH: io.env.PATH });
  if (!found) return warned(name, `${screen.path(path)} is not on PATH.`, link);
  if (await sameContent(found, path)) return passed(name, screen.path(found));
  return warned(name, `${screen.path(found)} is another program, and comes first on PATH.`, link);
}

/** Git gives a credential that worked to each of its helpers, and its own `store` saves that in plain text. */
async function checkGit({ env }: Io): Promise<Check[]> {
  const git = Bun.which("git", { PATH: env.PATH });
  if (!git) return [];
  const query = [git, "config", "--null", "--get-regexp", "^credential\\.(.*\\.)?helper$"];
  const settings = (await Bun.spawn(query, { env, stderr: "ignore" }).stdout.text()).split("\0").filter(Boolean);
  const helpers = settings.map((setting) => /\n(\S*)/.exec(setting)?.[1] ?? "");
  const ours = helpers.findLastIndex((helper) => helper === "vault" || helper.includes(GIT_NAME));
  const cure = 'End [credential] in ~/.gitconfig with "helper =" and then "helper = vault".';
  if (ours < 0) return [warned("git", "No credential.helper names vault.", cure)];
  // An empty value drops the helpers before it.
  if (helpers.slice(helpers.lastIndexOf("", ours) + 1).includes("store")) {
    return [failed("git", 'Its helper "store" will copy tokens from Vault into a plain-text file.', cure)];
  }
  return [passed("git", "credential.helper names vault.")];
}
