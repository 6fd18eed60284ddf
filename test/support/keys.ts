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

/** A private CA. `issue` gives the files of a certificate for these subject alternative names. */
export async function certificateAuthority() {
  const cwd = scratchFolder();
  const newKey = ["req", "-x509", "-days", "2", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"];
  await mustRun(["openssl", ...newKey, "-subj", "/CN=Test CA", "-keyout", "ca.key", "-out", "ca.pem"], { cwd });
  const file = join(cwd, "ca.pem");
  return {
    file,
    pem: await Bun.file(file).text(),
    async issue(names = "DNS:localhost,IP:127.0.0.1") {
      const [certFile, keyFile] = ["pem", "key"].map((ending) => join(scratchFolder(), `leaf.${ending}`));
      const extensions = [
        `subjectAltName=${names}`,
        "basicConstraints=CA:FALSE",
        "extendedKeyUsage=serverAuth,clientAuth",
      ];
      const signing = [
        "-CA",
        "ca.pem",
        "-CAkey",
        "ca.key",
        ...extensions.flatMap((extension) => ["-addext", extension]),
      ];
      await mustRun(["openssl", ...newKey, ...signing, "-subj", "/CN=leaf", "-keyout", keyFile, "-out", certFile], {
        cwd,
      });
      return { certFile, keyFile, cert: await Bun.file(certFile).text(), key: await Bun.file(keyFile).text() };
    },
  };
}

/** The ways in which people's editors and shells save one text. */
export const SAVED_FORMS = {
  "CRLF line ends": (text) => text.replaceAll("\n", "\r\n"),
  "a byte-order mark": (text) => `\ufeff${text}`,
  "stray spaces": (text) => `\n  ${text.replaceAll("\n", " \t\n  ")}\n\n`,
  "no final line break": (text) => text.trimEnd(),
};
