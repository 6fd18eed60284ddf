import { type Environment, firstSet, type Setting } from "./environment.ts";
import { Failure } from "./failure.ts";

export function isLoopback({ hostname }: URL): boolean {
  return hostname === "localhost" || hostname === "[::1]" || /^127(\.\d+){3}$/.test(hostname);
}

/** A proxy's address. No error quotes it, since it can hold a password. */
export function proxyUrl({ name, value }: Setting): URL {
  const url = URL.parse(value.includes("://") ? value : `http://${value}`);
  if (url && /^https?:$/.test(url.protocol)) return url;
  const cure = url?.protocol.startsWith("socks")
    ? "SOCKS is not supported. Use an HTTP proxy, or forward the server's port, as `ssh -L` does."
    : "Correct or unset it.";
  throw new Failure(`${name} is not an http:// or https:// proxy address.`, cure);
}

/** The proxy that Go's HTTP client, and so Vault's and Terraform's, would choose. */
export function standardProxy(env: Environment["env"], url: URL): URL | undefined {
  const name = url.protocol === "https:" ? "HTTPS_PROXY" : "HTTP_PROXY";
  const proxy = firstSet(env, name, name.toLowerCase());
  if (!proxy || isLoopback(url)) return undefined;
  const exceptions = firstSet(env, "NO_PROXY", "no_proxy")?.value.toLowerCase().split(",") ?? [];
  return exceptions.some((entry) => covers(entry.trim(), url)) ? undefined : proxyUrl(proxy);
}

function covers(entry: string, url: URL): boolean {
  const host = url.hostname.replace(/^\[|\]$/g, "");
  if (entry === "*" || entry === host) return true;
  if (entry.includes("/")) return inSubnet(host, entry);
  const [, name, port] = /^\[?(.+?)\]?(?::(\d+))?$/.exec(entry) ?? [];
  if (!name || (port && port !== (url.port || (url.protocol === "https:" ? "443" : "80")))) return false;
  return host === name || host.endsWith(`.${name.replace(/^\*?\./, "")}`);
}

function inSubnet(host: string, subnet: string): boolean {
  const { BlockList, isIP } = require("node:net") as typeof import("node:net");
  const [network = "", bits] = subnet.split("/");
  const version = isIP(network);
  if (version === 0 || version !== isIP(host) || !(Number(bits) <= (version === 4 ? 32 : 128))) return false;
  const family = version === 4 ? "ipv4" : "ipv6";
  const list = new BlockList();
  list.addSubnet(network, Number(bits), family);
  return list.check(host, family);
}
