import { type Environment, homeOf } from "../../core/environment.ts";
import { errorCode, Failure } from "../../core/failure.ts";
import { readIfPresent, shownPath } from "../../core/files.ts";
import { Secret } from "../../core/secret.ts";
import { type Settings, vaultVariable } from "../settings.ts";

/** A token that someone else obtained, and that is therefore never ours to revoke. */
export interface GivenToken {
  /** Absent when there is none, as behind Vault Agent. */
  token?: Secret;
  source: string;
}

/** The token that the Vault CLI would use. */
export async function findToken(settings: Settings, environment: Environment): Promise<GivenToken> {
  const variable = vaultVariable(environment.env, "TOKEN");
  if (variable) return given(variable.value, variable.name);
  const home = homeOf(environment);
  const helper = await findTokenHelper(environment, home);
  if (helper) return given(await runTokenHelper(helper, settings, environment), `the token helper ${helper}`);
  const named = usesBao(environment) ? vaultVariable(environment.env, "TOKEN_PATH") : undefined;
  if (named) return given(await readIfPresent(named.value, named.name), `the file that ${named.name} names`);
  const file = `${home}/.vault-token`;
  return given(await readIfPresent(file, "Vault token"), file);
}

/** Whether any BAO_ variable is set. Only then are the files that only OpenBao's CLI knows read. */
function usesBao({ env }: Environment): boolean {
  return Object.keys(env).some((name) => name.startsWith("BAO_"));
}

function given(text: string | undefined, source: string): GivenToken {
  const token = text?.trim();
  return { token: token ? new Secret(token) : undefined, source };
}

async function findTokenHelper(environment: Environment, home: string): Promise<string | undefined> {
  const named = vaultVariable(environment.env, "CONFIG_PATH")?.value.replace(/^~(?=[/\\])/, () => home);
  const [vault, bao] = [`${home}/.vault`, `${home}/.bao`];
  for (const path of named ? [named] : usesBao(environment) ? [bao, vault] : [vault]) {
    const text = await readIfPresent(path, "Vault CLI configuration");
    if (text === undefined) continue;
    const { parseHcl } = await import("../../core/hcl.ts");
    const [helper] = parseHcl(text, path).all("token_helper");
    return typeof helper === "string" && helper !== "" ? helper : undefined;
  }
  return undefined;
}

async function runTokenHelper(
  path: string,
  { address, userInfo, namespace, timeoutMs }: Settings,
  environment: Environment,
): Promise<string> {
  const { resolve } = await import("node:path");
  const failed = (why: string, code?: "timeout"): Failure =>
    new Failure(
      `The token helper ${shownPath(path)} ${why}.`,
      "Run `vault token lookup` to see why, or `vault login`.",
      {
        code,
      },
    );
  // A token helper may keep one token per address, so it is given the address that we will call, password included.
  const given = userInfo ? address.replace("://", () => `://${userInfo.reveal()}@`) : address;
  const env = {
    ...environment.env,
    VAULT_ADDR: given,
    BAO_ADDR: given,
    VAULT_NAMESPACE: namespace,
    BAO_NAMESPACE: namespace,
  };
  let child: Bun.Subprocess<"ignore", "pipe", "ignore">;
  try {
    // Its stderr is dropped, since it may hold the token.
    child = Bun.spawn([resolve(path), "get"], { env, stdin: "ignore", stderr: "ignore" });
  } catch (error) {
    throw failed(`cannot be started (${errorCode(error)})`);
  }
  const { promise: late, resolve: giveUp } = Promise.withResolvers<undefined>();
  const timer = setTimeout(giveUp, timeoutMs);
  const result = await Promise.race([Promise.all([new Response(child.stdout).text(), child.exited]), late]);
  clearTimeout(timer);
  if (!result) {
    child.kill();
    throw failed(`did not answer within ${timeoutMs / 1000} s`, "timeout");
  }
  const [output, status] = result;
  if (status !== 0) throw failed(`failed with status ${status}`);
  return output;
}
