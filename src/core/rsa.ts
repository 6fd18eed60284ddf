import {
  constants,
  createPrivateKey,
  createPublicKey,
  type KeyObject,
  privateDecrypt,
  publicEncrypt,
} from "node:crypto";
import { CompactEncrypt, compactDecrypt } from "jose";
import { Failure } from "./failure.ts";
import { pemBlocks } from "./pem.ts";
import { Secret } from "./secret.ts";

const MIN_BITS = 2048;
const MAX_BITS = 16_384;
const OAEP = { padding: constants.RSA_PKCS1_OAEP_PADDING, oaepHash: "sha256" };
const OAEP_OVERHEAD_BYTES = 2 * 32 + 2;

const JWE = { alg: "RSA-OAEP-256", enc: "A256GCM" };
const JWE_START = `${Buffer.from(JSON.stringify(JWE)).toString("base64url")}.`;

/** The two forms of `encrypted_token`: RSA-OAEP in base64, and a compact JWE. */
export const CIPHERTEXT = /^(?:[A-Za-z0-9+/]{300,}={0,2}|eyJ[\w-]+(?:\.[\w-]+){4})$/;

const NEW_KEY =
  "Make a pair with: openssl genpkey -algorithm RSA -pkeyopt rsa_keygen_bits:3072 -out key.pem && " +
  "openssl pkey -in key.pem -pubout -out key.pub.pem";

const MISTAKES: [pattern: RegExp, problem: string, cure: string][] = [
  [/BEGIN PGP /, "This is a PGP key, not an RSA public key in PEM.", NEW_KEY],
  [
    /BEGIN OPENSSH PRIVATE KEY|PuTTY-User-Key-File/,
    "This is an SSH private key.",
    `Keep it out of the configuration. If it is RSA, give its public half: ssh-keygen -e -m PKCS8 -f KEY > key.pub.pem\n${NEW_KEY}`,
  ],
  [
    /PRIVATE KEY/,
    "This is a private key.",
    "Keep it out of the configuration, and give its public half: openssl pkey -in key.pem -pubout -out key.pub.pem",
  ],
  [
    /BEGIN (NEW )?CERTIFICATE REQUEST/,
    "This is a certificate request.",
    "Take its key with: openssl req -in request.pem -pubkey -noout > key.pub.pem",
  ],
  [
    /BEGIN CERTIFICATE/,
    "This is a certificate.",
    "Take its key with: openssl x509 -in cert.pem -pubkey -noout > key.pub.pem",
  ],
  [
    /BEGIN SSH2 PUBLIC KEY/,
    "This is an SSH key.",
    "If it is RSA, convert it with: ssh-keygen -i -f KEY > key.pub && ssh-keygen -e -m PKCS8 -f key.pub > key.pub.pem",
  ],
  [/ssh-rsa /, "This is an OpenSSH key.", "Convert it with: ssh-keygen -e -m PKCS8 -f KEY.pub > key.pub.pem"],
  [/(ssh-(ed25519|dss)|ecdsa-sha2-)\S* /, "This is an OpenSSH key, and not an RSA one.", NEW_KEY],
];

/** A public key that is fit to encrypt to. No error quotes the text, which may be a private key. */
export function parsePublicKey(text: string): KeyObject {
  const [, problem, cure] = MISTAKES.find(([pattern]) => pattern.test(text)) ?? [];
  if (problem) throw new Failure(problem, cure, { code: /PRIVATE KEY|PuTTY/.test(text) ? "private-key" : undefined });
  const [block, ...others] = pemBlocks(text).filter(({ label }) => /^(RSA )?PUBLIC KEY$/.test(label));
  if (!block) {
    throw new Failure(
      "This is not a PEM block labelled PUBLIC KEY or RSA PUBLIC KEY.",
      `Give the key's text, as in file("key.pub.pem"). ${NEW_KEY}`,
    );
  }
  if (others.length > 0) throw new Failure("This holds more than one public key.", "Give the recipient's key alone.");
  const key = attempt(() => createPublicKey(block.text), "This PEM block is damaged.", "Copy the key again, whole.");
  if (key.asymmetricKeyType !== "rsa") {
    throw new Failure(
      `This key's type is ${key.asymmetricKeyType ?? "unknown"}, and only RSA can encrypt here.`,
      NEW_KEY,
    );
  }
  const { modulusLength: bits = 0, publicExponent: exponent = 0n } = key.asymmetricKeyDetails ?? {};
  if (bits < MIN_BITS || bits > MAX_BITS) {
    throw new Failure(
      `This key has ${bits} bits, and must have at least ${MIN_BITS} and at most ${MAX_BITS}.`,
      NEW_KEY,
    );
  }
  if (exponent < 3n || exponent % 2n === 0n) throw new Failure("This key's exponent is unsafe.", NEW_KEY);
  return key;
}

export function parsePrivateKey(pem: string, passphrase?: Secret): KeyObject {
  const key = attempt(
    () => createPrivateKey({ key: pem, passphrase: passphrase?.reveal() }),
    passphrase ? "The passphrase does not open the key." : "The key is damaged or not in PEM.",
    passphrase ? "Try again." : "Convert an OpenSSH key with: ssh-keygen -p -m PKCS8 -f COPY_OF_KEY",
  );
  if (key.asymmetricKeyType !== "rsa") {
    throw new Failure("The key is not an RSA key.", "Give the private half of public_key.");
  }
  return key;
}

/** RSA-OAEP with SHA-256, MGF1 with SHA-256 and an empty label, in base64. */
export function encrypt(key: KeyObject, token: Secret): string {
  const bytes = Buffer.from(token.reveal());
  const bits = key.asymmetricKeyDetails?.modulusLength ?? 0;
  const room = Math.ceil(bits / 8) - OAEP_OVERHEAD_BYTES;
  if (bytes.length > room) {
    throw new Failure(
      `The token has ${bytes.length} bytes, and a ${bits}-bit key holds ${room}.`,
      "Use a larger key, or vault_kv alone.",
    );
  }
  return publicEncrypt({ key, ...OAEP }, bytes).toString("base64");
}

/** A compact JWE. RSA encrypts only a data key, so the secret may have any length. */
export function encryptAsJwe(key: KeyObject, secret: Secret): Promise<string> {
  return new CompactEncrypt(Buffer.from(secret.reveal())).setProtectedHeader(JWE).encrypt(key);
}

/** Whether this is a JWE with the header that `encryptAsJwe` writes. */
export function isOurJwe(text: string): boolean {
  return text.startsWith(JWE_START) && CIPHERTEXT.test(text);
}

/** Opens either form of ciphertext. */
export async function decrypt(key: KeyObject, ciphertext: string): Promise<Secret> {
  const only = { keyManagementAlgorithms: [JWE.alg], contentEncryptionAlgorithms: [JWE.enc] };
  try {
    const plaintext = ciphertext.includes(".")
      ? (await compactDecrypt(ciphertext, key, only)).plaintext
      : privateDecrypt({ key, ...OAEP }, Buffer.from(ciphertext, "base64"));
    return new Secret(Buffer.from(plaintext).toString());
  } catch {
    throw new Failure("This key does not open the ciphertext.", "Use the private half of the resource's public_key.");
  }
}

function attempt<T>(action: () => T, problem: string, cure: string): T {
  try {
    return action();
  } catch {
    throw new Failure(problem, cure);
  }
}
