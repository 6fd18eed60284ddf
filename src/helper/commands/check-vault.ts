import * as v from "valibot";
import { matching } from "../../core/http.ts";
import { isLoopback } from "../../core/proxy.ts";
import { type Need, readCapabilities } from "../../vault/capabilities.ts";
import type { Vault } from "../../vault/client.ts";
import { type KvPath, lookUpSelf } from "../../vault/kv-path.ts";
import { addressVariable, trimSlashes, vaultVariable } from "../../vault/settings.ts";
import { installedSettings } from "../cli-setup/configuration.ts";
import { NAME, SETTINGS, type Settings } from "../flags.ts";
import { HostFilter } from "../hosts.ts";
import type { Io } from "../io.ts";
import { folderPath, PATH_VARIABLE, verifiedFolder, withVault } from "../store.ts";
import { type Check, failed, failedBy, noted, passed, warned } from "./check.ts";
import type { Screen } from "./screen.ts";

const SHORT_LIFE_SECONDS = 600;

/** Whether the helper will work once it is called. It stops at a failure that makes the later checks pointless. */
export async function checkVault(typed: Settings, io: Io, screen: Screen): Promise<Check[]> {
  const checks: Check[] = [];
  let step = "settings";
  try {
    const installed = await installedSettings(io);
    const flags = { ...installed?.flags, ...typed };
    const origin = (name: string): string => {
      if (!name.startsWith("--")) return name;
      return name.slice(2) in typed || !installed ? name : screen.path(installed.file);
    };
    const setting = (name: string, value: string, source: string): Check =>
      noted(name, `${value || "(root)"}  (${origin(source)})`);

    await withVault(flags, io, async (vault) => {
      const { sources } = vault.settings;
      checks.push(...sources.map(({ setting: name, value, name: source }) => setting(name, value, source)));
      const others = Object.entries(flags).filter(
        ([name]) => name in SETTINGS && !sources.some((source) => source.name === `--${name}`),
      );
      checks.push(...others.map(([name, value]) => setting(name, value, `--${name}`)));
      const path = folderPath(flags, io);
      if (!flags["vault-path"]) checks.push(setting("vault-path", path, PATH_VARIABLE));
      const host = new HostFilter(flags.hosts).names?.[0] ?? "app.terraform.io";
      checks.push(...checkEnvironment(vault, io));

      step = "connection";
      const seal = await checkSeal(vault);
      checks.push(checkTls(vault), seal);
      if (seal.status === "failure") return;
      step = "token";
      checks.push(await checkToken(vault));
      step = "mount";
      const folder = await verifiedFolder(vault, path);
      checks.push(passed("mount", `${folder.mount}/ is KV v2.`));
      step = "capabilities";
      checks.push(...(await checkCapabilities(vault, folder.child(host))));
    });
  } catch (error) {
    checks.push(failedBy(step, error));
  }
  return checks;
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
  const reply = await vault.callAnonymously({ method: "GET", path: "sys/seal-status", namespace: "" });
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
