import * as v from "valibot";
import { shownPath } from "../../../core/files.ts";
import { matching } from "../../../core/http.ts";
import { isLoopback } from "../../../core/proxy.ts";
import { AUTH_METHODS } from "../../../vault/auth/login.ts";
import { type Need, readCapabilities } from "../../../vault/capabilities.ts";
import type { Vault } from "../../../vault/client.ts";
import { type KvPath, lookUpSelf } from "../../../vault/kv-path.ts";
import { addressVariable, trimSlashes, vaultVariable } from "../../../vault/settings.ts";
import { installedSettings, overlay } from "../../cli-setup/configuration.ts";
import { NAME, type Settings } from "../../flags.ts";
import type { Io } from "../../io.ts";
import { CredentialStore, PATH_VARIABLE } from "../../store/credential-store.ts";
import type { Screen } from "../screen.ts";
import { type Check, failed, failedBy, noted, passed, warned } from "./check.ts";

const SHORT_LIFE_SECONDS = 600;

/** Whether the helper will work once it is called. It stops at a failure that makes the later checks pointless. */
export async function checkVault(typed: Settings, io: Io, screen: Screen): Promise<Check[]> {
  const checks: Check[] = [];
  let step = "settings";
  try {
    const installed = await installedSettings(io);
    const settings = overlay(installed?.flags, typed);
    const sourceOf = (name: string): string =>
      name.startsWith("--") && installed && !(name.slice(2) in typed) ? screen.path(installed.file) : name;
    await using store = new CredentialStore(settings, io);
    const vault = await store.vault();
    for (const { setting, value, name } of settingsInForce(store, vault)) {
      checks.push(noted(setting, `${value}  (${sourceOf(name)})`));
    }
    checks.push(...checkEnvironment(vault, io));

    step = "connection";
    const seal = await checkSeal(vault);
    checks.push(checkTls(vault), seal);
    if (seal.status === "failure") return checks;
    step = "token";
    checks.push(await checkToken(vault));
    step = "mount";
    const [own] = await store.folders();
    const folder = await own.locate();
    checks.push(passed("mount", `${folder.mount}/ is KV v2.`));
    const lifetime = await own.versionLifetime();
    if (lifetime) {
      const detail = `${folder.mount}/ deletes each token ${lifetime} after it is stored (delete_version_after).`;
      checks.push(warned("lifetime", detail, "Log in again that often, or choose a mount without that setting."));
    }
    step = "capabilities";
    checks.push(...(await checkCapabilities(vault, folder.child(store.hosts.names?.[0] ?? "app.terraform.io"))));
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

/** `vault login` follows the environment, while the helper follows its flags. */
function checkEnvironment({ settings }: Vault, { env }: Io): Check[] {
  const pairs = [
    { variable: addressVariable(env), used: settings.address },
    { variable: vaultVariable(env, "NAMESPACE"), used: settings.namespace },
  ];
  const normal = (text: string): string => trimSlashes(URL.parse(text)?.href ?? text);
  return pairs.flatMap(({ variable, used }) =>
    variable && normal(variable.value) !== normal(used)
      ? failed(
          "environment",
          `${variable.name} names another Vault than the helper's (${used || "the root namespace"}).`,
          `Correct ${variable.name}, or run install with --address and --namespace.`,
        )
      : [],
  );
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
  const { ttl, display_name: name } = await lookUpSelf(vault);
  const { token, source, login } = await vault.session.identity(vault.deadline());
  const left = ttl >= 7200 ? `${Math.floor(ttl / 3600)} h` : ttl >= 120 ? `${Math.floor(ttl / 60)} min` : `${ttl} s`;
  const detail = `"${name}" from ${token ? source : "Vault Agent or Proxy"} ${ttl > 0 ? `expires in ${left}` : "never expires"}.`;
  return token && !login && ttl > 0 && ttl < SHORT_LIFE_SECONDS
    ? warned("token", detail, "Run `vault login`.")
    : passed("token", detail);
}

async function checkCapabilities(vault: Vault, secret: KvPath): Promise<Check[]> {
  const [data, metadata] = [secret.api("data"), secret.api("metadata")];
  const lacking = await readCapabilities(vault, [data, metadata]);
  const { login } = await vault.session.identity(vault.deadline());
  const needs: Record<string, Need[]> = {
    get: [["read", data]],
    store: [
      ["read", data],
      ["create", data],
      ["update", data],
    ],
    forget: [
      ["read", data],
      ["delete", metadata],
    ],
  };
  return Object.entries(needs).map(([verb, needed]) => {
    const missing = lacking(needed);
    if (!missing) return passed(verb, "The policy allows it.");
    // A machine that logs in by itself is often meant only to read.
    return (login && verb !== "get" ? warned : failed)(
      verb,
      `The policy lacks ${missing}.`,
      `Ask for the policy that \`${NAME} policy\` prints.`,
    );
  });
}
