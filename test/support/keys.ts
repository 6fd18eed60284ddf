import { generateKeyPairSync } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { mustRun, scratchFolder } from "./process.ts";

/** A recipient's RSA key pair. */
export function recipient(bits = 2048) {
  const { publicKey, privateKey } = generateKeyPairSync("rsa", { modulusLength: bits });
  const keyFile = join(scratchFolder(), "key.pem");
  const privatePem = privateKey.export({ type: "pkcs8", format: "pem" });
  writeFileSync(keyFile, privatePem);
  const padding = ["rsa_padding_mode:oaep", "rsa_oaep_md:sha256", "rsa_mgf1_md:sha256"].flatMap((option) => [
    "-pkeyopt",
    option,
  ]);
  return {
    keyFile,
    privateKey,
    privatePem,
    pem: publicKey.export({ type: "spki", format: "pem" }),
    pkcs1: publicKey.export({ type: "pkcs1", format: "pem" }),
    /** With openssl, so that our encryption is checked by something that is not ours. */
    async decrypt(ciphertext) {
      const input = Buffer.from(ciphertext, "base64");
      return (await mustRun(["openssl", "pkeyutl", "-decrypt", "-inkey", keyFile, ...padding], { input })).stdout;
    },
  };
}

const KEY_TYPES = {
  "P-256": ["ec", "-pkeyopt", "ec_paramgen_curve:P-256"],
  "P-384": ["ec", "-pkeyopt", "ec_paramgen_curve:P-384"],
  "P-521": ["ec", "-pkeyopt", "ec_paramgen_curve:P-521"],
  RSA: ["rsa:2048"],
  Ed25519: ["ed25519"],
};

/** A certificate with its key. Without a `signer` it signs itself. */
export async function certificate(subject, extensions, { signer, keyType = "P-256" } = {}) {
  const folder = scratchFolder();
  const [certFile, keyFile] = [join(folder, "cert.pem"), join(folder, "key.pem")];
  await mustRun([
    ...["openssl", "req", "-x509", "-days", "2", "-newkey", ...KEY_TYPES[keyType], "-nodes", "-subj", `/CN=${subject}`],
    ...(signer ? ["-CA", signer.certFile, "-CAkey", signer.keyFile] : []),
    ...extensions.flatMap((extension) => ["-addext", extension]),
    ...["-keyout", keyFile, "-out", certFile],
  ]);
  return { certFile, keyFile, cert: await Bun.file(certFile).text(), key: await Bun.file(keyFile).text() };
}

export const leafExtensions = (names = "DNS:localhost,IP:127.0.0.1") => [
  `subjectAltName=${names}`,
  "basicConstraints=CA:FALSE",
  "extendedKeyUsage=serverAuth,clientAuth",
];

/** A private CA. `issue` gives a certificate for these subject alternative names, and `subordinate` a CA under it. */
export async function certificateAuthority({ name = "Test CA", extensions = [], ...options } = {}) {
  const signer = await certificate(name, extensions, options);
  return {
    signer,
    file: signer.certFile,
    pem: signer.cert,
    issue: (names, keyType) => certificate("leaf", leafExtensions(names), { signer, keyType }),
    subordinate: (name) => certificateAuthority({ name, signer }),
  };
}

/** The ways in which people's editors and shells save one text. */
export const SAVED_FORMS = {
  "CRLF line ends": (text) => text.replaceAll("\n", "\r\n"),
  "a byte-order mark": (text) => `\ufeff${text}`,
  "stray spaces": (text) => `\n  ${text.replaceAll("\n", " \t\n  ")}\n\n`,
  "no final line break": (text) => text.trimEnd(),
};
