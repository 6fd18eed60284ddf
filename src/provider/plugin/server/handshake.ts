import type { Environment } from "../../../core/environment.ts";
import { Failure } from "../../../core/failure.ts";
import { pemBlocks } from "../../../core/pem.ts";

export const MAGIC_COOKIE = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";
const PROTOCOL = "6";

/** The certificate of the CLI that started us, which is the only client to be let in. */
export function clientCertificate(env: Environment["env"]): string {
  if (env.TF_PLUGIN_MAGIC_COOKIE !== MAGIC_COOKIE) {
    throw new Failure(
      "This is a provider, which OpenTofu or Terraform starts.",
      "Install it with `terraform-credentials-vault install`.",
    );
  }
  if (!env.PLUGIN_PROTOCOL_VERSIONS?.split(",").includes(PROTOCOL)) {
    throw new Failure(`This provider needs plugin protocol ${PROTOCOL}.`, "Use OpenTofu, or Terraform 1.0 or later.");
  }
  // Without one, TLS would let in the certificates of every public CA.
  const [certificate] = pemBlocks(env.PLUGIN_CLIENT_CERT ?? "");
  if (!certificate) throw new Failure("This provider serves only over mutual TLS.", "Unset TF_DISABLE_PLUGIN_TLS.");
  return certificate.text;
}

export function handshakeLine(address: string | { port: number }, certificate: Buffer): string {
  const listener = typeof address === "string" ? `unix|${address}` : `tcp|127.0.0.1:${address.port}`;
  return `1|${PROTOCOL}|${listener}|grpc|${certificate.toString("base64").replace(/=+$/, "")}\n`;
}
