import { type Environment, firstSet, type Setting } from "../core/environment.ts";
import { Failure } from "../core/failure.ts";
import type { Route } from "../core/http.ts";
import { pemOf, readCaPath, readPem } from "../core/pem.ts";
import { proxyUrl, standardProxy } from "../core/proxy.ts";
import { timeoutMs } from "../core/retry.ts";
import { Secret } from "../core/secret.ts";
import { isObject, parseJson } from "../core/text.ts";
import { parseDuration } from "../core/time.ts";
import { type Address, parseAddress } from "./address.ts";
import { WriteIndex } from "./consistency.ts";
import type { VaultOptions } from "./options.ts";

export interface Settings extends Address {
  /** Empty for the root namespace. */
  namespace: string;
  route: Route;
  /** VAULT_HEADERS, which may hold a gateway's credentials. */
  headers: Record<string, Secret>;
  /** The X-Vault-MFA header. */
  mfa: Secret | undefined;
  timeoutMs: number;
  maxRetries: number | undefined;
  followRedirects: boolean;
  writeIndex: WriteIndex;
  /** Each setting in force and where it came from, for `doctor`. No value here is secret. */
  sources: Source[];
}

interface Source extends Setting {
  setting: string;
}

/** Vault's variable of this name, or OpenBao's, which wins. */
export function vaultVariable(env: Environment["env"], name: string): Setting | undefined {
  return firstSet(env, `BAO_${name}`, `VAULT_${name}`);
}

export function addressVariable(env: Environment["env"]): Setting | undefined {
  return vaultVariable(env, "AGENT_ADDR") ?? vaultVariable(env, "ADDR");
}

export function trimSlashes(path: string): string {
  return path.trim().replace(/^\/+|\/+$/g, "");
}

/** Finds settings among the options and variables, and records each one that it finds. */
class Finder {
  readonly sources: Source[] = [];

  constructor(
    private readonly options: VaultOptions,
    private readonly env: Environment["env"],
  ) {}

  /** `label` names the setting in `doctor`, and `shown` stands there for a value that is secret or long. */
  variable(label: string, name: string, shown?: string): Setting | undefined {
    return this.record(label, vaultVariable(this.env, name), shown);
  }

  option(label: string, name: keyof VaultOptions): Setting | undefined {
    const value = this.options[name];
    return value === undefined ? undefined : this.record(label, { name: `--${name}`, value });
  }

  record(label: string, found: Setting | undefined, shown?: string): Setting | undefined {
    if (found) this.sources.push({ setting: label, name: found.name, value: shown ?? found.value });
    return found;
  }
}

/** The settings as the Vault CLI reads them, with `options` in the place of its flags. */
export async function loadSettings(options: VaultOptions, { env }: Environment): Promise<Settings> {
  const find = new Finder(options, env);
  const flag = options.address === undefined ? undefined : { name: "--address", value: options.address };
  const given = flag ?? addressVariable(env) ?? { name: "default", value: "https://127.0.0.1:8200" };
  const address = parseAddress(given);
  find.record("address", given, address.address);
  const namespace = find.option("namespace", "namespace") ?? find.variable("namespace", "NAMESPACE");

  const tls: Route["tls"] = {
    ca: await loadCas(find),
    ...(await loadClientCertificate(find)),
    serverName: find.variable("server name", "TLS_SERVER_NAME")?.value,
    rejectUnauthorized: !parseBoolean(find.variable("skip verification", "SKIP_VERIFY")),
  };
  const proxySetting = vaultVariable(env, "PROXY_ADDR") ?? vaultVariable(env, "HTTP_PROXY");
  const proxy = proxySetting && proxyUrl(proxySetting);
  find.record("proxy", proxySetting, proxy && `${proxy.protocol}//${proxy.host}`);
  const mfa = find.variable("MFA credentials", "MFA", "(not shown)");

  return {
    ...address,
    userInfo: address.userInfo ?? (flag && userInfoOfVariable(env, address)),
    namespace: trimSlashes(namespace?.value ?? ""),
    route: {
      name: "Vault",
      settings: {
        address: given.name === "default" ? "VAULT_ADDR" : given.name,
        ca: options["ca-cert"] ? "--ca-cert (which overrides VAULT_CACERT)" : "VAULT_CACERT",
        timeout: "VAULT_CLIENT_TIMEOUT",
      },
      tls,
      unix: address.unix,
      proxy: (url) => proxy ?? standardProxy(env, url),
    },
    headers: parseHeaders(find.variable("extra headers", "HEADERS", "(not shown)")),
    mfa: mfa && new Secret(mfa.value),
    timeoutMs: parseTimeout(find.variable("time-out", "CLIENT_TIMEOUT")),
    maxRetries: parseCount(find.variable("retries", "MAX_RETRIES")),
    followRedirects: !parseBoolean(find.variable("disable redirects", "DISABLE_REDIRECTS")),
    writeIndex: new WriteIndex(),
    sources: find.sources,
  };
}

/** `install` records the address without its password, so the variable supplies that for the same origin. */
function userInfoOfVariable(env: Environment["env"], { endpoint }: Address): Secret | undefined {
  const variable = addressVariable(env);
  const sameOrigin = variable && URL.parse(variable.value)?.origin === new URL(endpoint).origin;
  return sameOrigin ? parseAddress(variable).userInfo : undefined;
}

async function loadCas(find: Finder): Promise<string[] | undefined> {
  const file = find.option("CA", "ca-cert") ?? find.variable("CA", "CACERT");
  if (file) return readPem("CERTIFICATE", file);
  const folder = find.variable("CA folder", "CAPATH");
  if (folder) return readCaPath(folder);
  const text = find.variable("CA", "CACERT_BYTES", "(PEM text)");
  return text && pemOf("CERTIFICATE", text.value, text.name);
}

async function loadClientCertificate(find: Finder): Promise<{ cert?: string; key?: Secret }> {
  async function load(kind: "CERTIFICATE" | "PRIVATE KEY", label: string, name: string): Promise<string[] | undefined> {
    const file = find.variable(label, name);
    if (file) return readPem(kind, file);
    const text = find.variable(label, `${name}_BYTES`, "(PEM text)");
    return text && pemOf(kind, text.value, text.name);
  }
  const chain = await load("CERTIFICATE", "client certificate", "CLIENT_CERT");
  const [key] = (await load("PRIVATE KEY", "client key", "CLIENT_KEY")) ?? [];
  if (!chain !== !key) {
    throw new Failure(
      "A client certificate needs its key, and a key its certificate.",
      "Set both VAULT_CLIENT_CERT and VAULT_CLIENT_KEY, or neither.",
    );
  }
  return { cert: chain?.join(""), key: key ? new Secret(key) : undefined };
}

// A bad value is never quoted below, since it may be a secret that was put into the wrong variable.

function parseBoolean(setting: Setting | undefined): boolean {
  if (!setting || /^(0|f|F|false|False|FALSE)$/.test(setting.value)) return false;
  if (/^(1|t|T|true|True|TRUE)$/.test(setting.value)) return true;
  throw new Failure(`${setting.name} is not a boolean.`, "Set it to true or false.");
}

function parseTimeout(setting: Setting | undefined): number {
  if (!setting) return timeoutMs();
  const seconds = parseDuration(setting.value);
  if (seconds !== undefined) return timeoutMs(seconds);
  throw new Failure(`${setting.name} is not a duration.`, "Set it to seconds, or to a duration such as 30s.");
}

function parseCount(setting: Setting | undefined): number | undefined {
  if (!setting) return undefined;
  if (/^\d+$/.test(setting.value)) return Number(setting.value);
  throw new Failure(`${setting.name} is not a count.`, "Set it to a whole number.");
}

function parseHeaders(setting: Setting | undefined): Record<string, Secret> {
  if (!setting) return {};
  const headers = parseJson(setting.value);
  const valid = ([name, value]: [string, unknown]): boolean =>
    /^[\w!#$%&'*+.^`|~-]+$/.test(name) && typeof value === "string";
  if (!isObject(headers) || !Object.entries(headers).every(valid)) {
    throw new Failure(`${setting.name} is not a JSON object of strings.`, 'Write it as {"X-Team": "platform"}.');
  }
  const reserved = Object.keys(headers).find((name) => /^x-vault-/i.test(name));
  if (reserved) {
    throw new Failure(`${setting.name} may not set ${reserved}, which is Vault's own header.`, "Remove it.");
  }
  return Object.fromEntries(Object.entries(headers).map(([name, value]) => [name, new Secret(String(value))]));
}
