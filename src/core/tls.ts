import { readIfPresent } from "./files.ts";
import { pemBlocks } from "./pem.ts";
import type { Secret } from "./secret.ts";

export interface TlsSettings {
  /** Absent for the system's roots. */
  ca?: string[];
  cert?: string;
  key?: Secret;
  serverName?: string;
  rejectUnauthorized: boolean;
}

/** The error codes of a certificate that no trusted CA has signed. */
export const UNTRUSTED = /UNABLE_TO_(VERIFY|GET_ISSUER)|SELF_SIGNED|CERT_UNTRUSTED|CERT_SIGNATURE/;

/** The options under which Bun verifies a server as Go does. */
export function tlsOptions(
  settings: TlsSettings,
  { hostname }: URL,
): Bun.TLSOptions & { allowPartialTrustChain: true } {
  const name = settings.serverName ?? hostname;
  return {
    ...settings,
    key: settings.key?.reveal(),
    // A Go server refuses a name that ends in a dot.
    serverName: name.endsWith(".") ? name.slice(0, -1) : settings.serverName,
    // Any certificate that is given as a CA is trusted, and not only a root.
    allowPartialTrustChain: true,
  };
}

/**
 * Other CAs with which a connection that failed with this code may work, as it would in Go.
 * Finding them adds half to the time of a `get`, so it waits for a failure.
 */
export async function casToRetryWith({ ca }: TlsSettings, code: string): Promise<string[] | undefined> {
  if (!ca) return UNTRUSTED.test(code) ? systemRoots() : undefined;
  if (code !== "FailedToOpenSocket") return undefined;
  const intact = await withoutDamaged(ca);
  return intact.length > 0 && intact.length < ca.length ? intact : undefined;
}

/** By itself, Bun leaves out the operating system's store, and reads SSL_CERT_FILE only up to a damaged certificate. */
async function systemRoots(): Promise<string[]> {
  const { getCACertificates } = await import("node:tls");
  const file = Bun.env.SSL_CERT_FILE;
  const blocks = pemBlocks((file && (await readIfPresent(file, "SSL_CERT_FILE"))) ?? "");
  const named = blocks.filter(({ label }) => label === "CERTIFICATE").map(({ text }) => text);
  return [...named, ...getCACertificates("system"), ...getCACertificates("default")];
}

/** Bun refuses a whole list for one damaged certificate, which Go skips. */
async function withoutDamaged(certificates: string[]): Promise<string[]> {
  const { X509Certificate } = await import("node:crypto");
  return certificates.filter((pem) => {
    try {
      return Boolean(new X509Certificate(pem));
    } catch {
      return false;
    }
  });
}
