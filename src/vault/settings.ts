import { type Environment, firstSet } from "../core/environment.ts";
import { errorCode, Failure } from "../core/failure.ts";
import { readText } from "../core/files.ts";
import { parseServerUrl, type Route } from "../core/http.ts";
import { pemOf, readPem } from "../core/pem.ts";
import { proxyUrl, standardProxy } from "../core/proxy.ts";
import { timeoutMs } from "../core/retry.ts";
import { isObject, parseJson } from "../core/text.ts";
import { parseDuration } from "../core/time.ts";
import type { VaultOptions } from "./options.ts";

export interface Settings {
  /** As the user gave it, less any final slash. */
  address: string;
  /** The base of each request's URL. For a unix socket it is a placeholder. */
  endpoint: string;
  /** Empty for the root namespace. */
  namespace: string;
  route: Route;
  headers: Record<string, string>;
  timeoutMs: number;
  maxRetries: number | undefined;
  followRedirects: boolean;
  /** Each setting in force and where it came from, for `doctor`. No value here is secret. */
  sources: Source[];
}

interface Source {
  setting: string;
  name: string;
  value: string;
}

/** Vault's variable of this name, or OpenBao's, which wins. */
export function vaultVariable(env: Environment["env"], name: string): { name: string; value: string } | undefined {
  return firstSet(env, `BAO_${name}`, `VAULT_${name}`);
}

export function addressVariable(env: Environment["env"]): { name: string; value: string } | undefined {
  return vaultVariable(env, "AGENT_ADDR") ?? vaultVariable(env, "ADDR");
}

export function trimSlashes(path: string): string {
  return path.trim().replace(/^\/+|\/+$/g, "");
}

/** The settings as the Vault CLI reads them, with `options` in the place of its flags. */
export async function loadSettings(options: VaultOptions, { env }: Environment): Promise<Settings> {
  const sources: Source[] = [];
  const use = <Found extends Omit<Source, "setting"> | undefined>(
    setting: string,
    found: Found,
    shown?: string,
  ): Found => {
    if (found) sources.push({ setting, name: found.name, value: shown ?? found.value });
    return found;
  };
  const variable = (name: string) => vaultVariable(env, name);
  const option = (name: keyof VaultOptions) =>
    options[name] === undefined ? undefined : { name: `--${name}`, value: options[name] };

  const given = option("address") ?? addressVariable(env) ?? { name: "default", value: "https://127.0.0.1:8200" };
  const { unix, endpoint, address } = parseAddress(use("address", given));
  const namespace = trimSlashes(use("namespace", option("namespace") ?? variable("NAMESPACE"))?.value ?? "");

  const caFile = use("CA", option("ca-cert") ?? variable("CACERT"));
  const caFolder = caFile ? undefined : use("CA folder", variable("CAPATH"));
  const caText = caFile || caFolder ? undefined : use("CA", variable("CACERT_BYTES"), "(PEM text)");
  const certFile = use("client certificate", variable("CLIENT_CERT"));
  const keyFile = use("client key", variable("CLIENT_KEY"));
  if (!certFile !== !keyFile) throw new Failure("Set both VAULT_CLIENT_CERT and VAULT_CLIENT_KEY, or neither.");
  const tls: Route["tls"] = {
    ca:
      (caFile && (await readPem("CERTIFICATE", caFile))) ??
      (caFolder && (await readCaFolder(caFolder))) ??
      (caText && pemOf("CERTIFICATE", caText.value, caText.name)),
    cert: certFile && (await readPem("CERTIFICATE", certFile)).join(""),
    key: keyFile && (await readPem("PRIVATE KEY", keyFile))[0],
    serverName: use("server name", variable("TLS_SERVER_NAME"))?.value,
    rejectUnauthorized: !parseBoolean(use("skip verification", variable("SKIP_VERIFY"))),
  };

  const proxySetting = variable("PROXY_ADDR") ?? variable("HTTP_PROXY");
  const proxy = proxySetting && proxyUrl(proxySetting);
  use("proxy", proxySetting, proxy?.origin);

  return {
    address,
    endpoint,
    namespace,
    route: {
      name: "Vault",
      settings: {
        address: given.name === "default" ? "VAULT_ADDR" : given.name,
        ca: options["ca-cert"] ? "--ca-cert (which overrides VAULT_CACERT)" : "VAULT_CACERT",
        timeout: "VAULT_CLIENT_TIMEOUT",
      },
      tls,
      unix,
      proxy: (url) => proxy ?? standardProxy(env, url),
    },
    headers: parseHeaders(use("extra headers", variable("HEADERS"), "(not shown)")),
    timeoutMs: parseTimeout(use("time-out", variable("CLIENT_TIMEOUT"))),
    maxRetries: parseCount(use("retries", variable("MAX_RETRIES"))),
    followRedirects: !parseBoolean(use("disable redirects", variable("DISABLE_REDIRECTS"))),
    sources,
  };
}

type Setting = Omit<Source, "setting">;

function parseAddress({ name, value }: Setting): { address: string; endpoint: string; unix?: string } {
  const address = value.trim().replace(/\/+$/, "");
  if (/^unix:\/\/./.test(address)) {
    return { address, endpoint: "http://localhost", unix: address.slice("unix://".length) };
  }
  const url = parseServerUrl(address);
  if (!url) {
    throw new Failure(
      `${name} is not a Vault address.`,
      "Write it as https://vault.example.com:8200 or unix:///path/to/socket.",
    );
  }
  return { address, endpoint: url.href.replace(/\/$/, "") };
}

async function readCaFolder({ name, value }: Setting): Promise<string[]> {
  const scan = new Bun.Glob("**").scan({ cwd: value, absolute: true, dot: true, followSymlinks: true });
  const paths = await Array.fromAsync(scan).catch((error: unknown) => {
    throw new Failure(`Cannot read the folder ${value} (${name}): ${errorCode(error)}.`, "Check the path.");
  });
  const texts = await Promise.all(paths.map((path) => readText(path, name)));
  return pemOf("CERTIFICATE", texts.join("\n"), `${value} (${name})`);
}

function parseBoolean(setting: Setting | undefined): boolean {
  if (!setting || /^(0|f|F|false|False|FALSE)$/.test(setting.value)) return false;
  if (/^(1|t|T|true|True|TRUE)$/.test(setting.value)) return true;
  throw new Failure(`${setting.name} is "${setting.value}".`, "Set it to true or false.");
}

function parseTimeout(setting: Setting | undefined): number {
  const seconds = setting ? parseDuration(setting.value) : 0;
  if (seconds === undefined) {
    throw new Failure(`${setting?.name} is "${setting?.value}".`, "Set it to seconds, or to a duration such as 30s.");
  }
  return timeoutMs(seconds);
}

function parseCount(setting: Setting | undefined): number | undefined {
  if (!setting || /^\d+$/.test(setting.value)) return setting && Number(setting.value);
  throw new Failure(`${setting.name} is "${setting.value}".`, "Set it to a whole number.");
}

function parseHeaders(setting: Setting | undefined): Record<string, string> {
  if (!setting) return {};
  const headers = parseJson(setting.value);
  const valid = ([name, value]: [string, unknown]): boolean =>
    /^[\w!#$%&'*+.^`|~-]+$/.test(name) && typeof value === "string";
  if (!isObject(headers) || !Object.entries(headers).every(valid)) {
    throw new Failure(`${setting.name} must be a JSON object of strings, such as {"X-Team": "platform"}.`);
  }
  const reserved = Object.keys(headers).find((name) => /^x-vault-/i.test(name));
  if (reserved)
    throw new Failure(`${setting.name} may not set ${reserved}, which is Vault's own header.`, "Remove it.");
  return headers as Record<string, string>;
}
