import * as v from "valibot";
import { homeOf, type Setting } from "../../../core/environment.ts";
import { shownPath } from "../../../core/files.ts";
import { matching } from "../../../core/http.ts";
import { isLoopback } from "../../../core/proxy.ts";
import { parseAddress } from "../../../vault/address.ts";
import { AUTH_METHODS } from "../../../vault/auth/login.ts";
import type { Vault } from "../../../vault/client.ts";
import { lookUpSelf } from "../../../vault/kv-path.ts";
import { addressVariable, trimSlashes, vaultVariable } from "../../../vault/settings.ts";
import { installedSettings, overlay } from "../../cli-setup/installed-settings.ts";
import type { Settings } from "../../flags.ts";
import type { Io } from "../../io.ts";
import { CredentialStore, PATH_VARIABLE } from "../../store/credential-store.ts";
import { duration, type Screen } from "../screen.ts";
import { checkAccess } from "./access.ts";
import { type Check, failed, failedBy, noted, passed, unlessDenied, warned } from "./check.ts";

const SHORT_LIFE_SECONDS = 600;
const LONG_LIFE_SECONDS = 86_400;

/** Whether the helper will work once it is called. It stops at a failure that makes the later checks pointless. */
export async function checkVault(typed: Settings, io: Io, screen: Screen): Promise<Check[]> {
  const checks: Check[] = [];
  let step = "settings";
  try {
    const installed = await installedSettings(io);
    const settings = overlay(installed?.settings, typed);
    const sourceOf = (name: string): string =>
      name.startsWith("--") && installed && !(name.slice(2) in typed) ? screen.path(installed.file) : name;
    await using store = new CredentialStore(settings, io);
    const vault = await store.vault().catch((error: unknown) => {
      // The failure may name a flag that `install` added, and that the user never typed.
      if (installed) checks.push(noted("installed flags", `In ${screen.path(installed.file)}. install changes them.`));
      throw error;
    });
    for (const { setting, value, name } of settingsInForce(store, vault)) {
      checks.push(noted(setting, `${value}  (${sourceOf(name)})`));
    }
    checks.push(...checkEnvironment(vault, io));

    step = "connection";
    const seal = await checkSeal(vault);
    checks.push(checkTls(vault), seal);
    if (seal.status === "failure") return checks;
    step = "token";
    checks.push(await checkToken(vault), ...(await checkIdleTokenFile(vault, io, screen)));
    step = "mount";
    checks.push(...(await checkMount(store)));
    step = "capabilities";
    checks.push(...(await checkAccess(store)));
  } catch (error) {
    checks.push(failedBy(step, error));
  }
  return checks;
}

/** Each setting with its source, as far as it can be shown: a secret may have been given in the place of its file. */
function settingsInForce({ settings, paths }: CredentialStore, vault: Vault): Vault["settings"]["sources"] {
  const { sources } = vault.settings;
  const shown = (flag: string, value: string): string => {
    if (flag.endsWith("-file")) return shownPath(value);
    return flag === "auth" && !AUTH_METHODS.includes(value) ? "[not shown]" : value;
  };
  const flags = Object.entries(settings)
    .filter(([flag]) => !sources.some(({ name }) => name === `--${flag}`))
    .map(([flag, value]) => ({ setting: flag, name: `--${flag}`, value: shown(flag, value) }));
  const variable = settings["vault-path"] ? [] : [{ setting: "vault-path", name: PATH_VARIABLE, value: paths[0] }];
  return [...sources, ...flags, ...variable].map((source) => ({
    ...source,
    value: source.value || (source.setting.endsWith("namespace") ? "(root)" : "(none)"),
  }));
}

/** `vault login` follows the environment, while the helper follows its flags. The token check shows if that matters. */
function checkEnvironment({ settings }: Vault, { env }: Io): Check[] {
  const [address, namespace] = [addressVariable(env), vaultVariable(env, "NAMESPACE")];
  const endpoint = (setting: Setting): string | undefined => {
    try {
      return parseAddress(setting).unix ?? parseAddress(setting).endpoint;
    } catch {
      return undefined;
    }
  };
  const differs = ({ name }: Setting, used: string): Check =>
    warned(
      "environment",
      `${name} names another Vault than the helper's (${used}).`,
      `Correct ${name}, or run install with --address and --namespace.`,
    );
  const checks: Check[] = [];
  if (address && endpoint(address) !== (settings.route.unix ?? settings.endpoint)) {
    checks.push(differs(address, settings.address));
  }
  if (namespace && trimSlashes(namespace.value) !== settings.namespace) {
    checks.push(differs(namespace, settings.namespace || "the root namespace"));
  }
  return checks;
}

function checkTls({ settings: { endpoint, route } }: Vault): Check {
  const url = new URL(endpoint);
  if (url.protocol === "https:") {
    if (route.tls.rejectUnauthorized) return passed("TLS", "The certificate is verified.");
    return failed("TLS", "VAULT_SKIP_VERIFY turns verification off.", "Unset it, and set VAULT_CACERT.");
  }
  return isLoopback(url)
    ? passed("TLS", "None, but Vault is on this machine.")
    : failed("TLS", "Tokens cross the network in plain HTTP.", "Use an https:// address.");
}

async function checkSeal(vault: Vault): Promise<Check> {
  // Only the root namespace is sure to answer this.
  const reply = await vault.command("status", undefined, { anonymous: true, namespace: "" });
  const status = matching(reply, 200, v.object({ sealed: v.boolean(), version: v.optional(v.string(), "") }));
  if (!status) throw reply.failure();
  return status.sealed
    ? failed("seal", "Vault is sealed.", "Ask its operator to unseal it.")
    : passed("seal", `Vault ${status.version} is unsealed.`);
}

async function checkToken(vault: Vault): Promise<Check> {
  const { token, source, login } = await vault.session.identity(vault.deadline());
  const self = await unlessDenied(lookUpSelf(vault));
  if (!self) return noted("token", `The one from ${source} may not look itself up, so its lifetime is unknown.`);
  const { ttl, display_name: name } = self;
  const life = ttl > 0 ? `expires in ${duration(ttl)}` : "never expires";
  const detail = `"${name}" from ${token ? source : "Vault Agent or Proxy"} ${life}.`;
  if (!token || login) return passed("token", detail);
  if (ttl > 0 && ttl < SHORT_LIFE_SECONDS) return warned("token", detail, "Run `vault login`.");
  const inPlainText = source.endsWith(".vault-token") || source.includes("TOKEN_PATH");
  if (!inPlainText || (ttl > 0 && ttl <= LONG_LIFE_SECONDS)) return passed("token", detail);
  return warned(
    "token",
    `${detail} That file is plain text, and unlocks every stored token.`,
    "Name a token_helper in ~/.vault, or log in for a day at most.",
  );
}

/** A token that is not in use may be for another Vault, so it is not sent to this one to learn its lifetime. */
async function checkIdleTokenFile(vault: Vault, io: Io, screen: Screen): Promise<Check[]> {
  const file = `${homeOf(io)}/.vault-token`;
  const { source } = await vault.session.identity(vault.deadline());
  if (source.endsWith(".vault-token") || Bun.file(file).size === 0) return [];
  const detail = `${screen.path(file)} holds a Vault token in plain text, and the helper does not use it.`;
  return [warned("token file", detail, "Revoke it if it is still valid, and delete the file.")];
}

async function checkMount(store: CredentialStore): Promise<Check[]> {
  const [own] = await store.folders();
  const { mount } = await own.locate();
  const checks = [passed("mount", `${mount}/ is KV v2.`)];
  const lifetime = await own.versionLifetime();
  if (!lifetime) return checks;
  const detail = `${mount}/ deletes each token ${duration(lifetime)} after it is stored (delete_version_after).`;
  return [...checks, warned("lifetime", detail, "Log in again that often, or choose a mount without that setting.")];
}
