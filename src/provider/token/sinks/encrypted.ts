import type { KeyObject } from "node:crypto";
import { encrypt, encryptAsJwe, parsePublicKey } from "../../../core/rsa.ts";
import { revealAsJson, Secret } from "../../../core/secret.ts";
import type { Payload, Sink } from "./sink.ts";

const parsed = new Map<string, KeyObject>();

/** Parsed once, since many resources share one key and each is validated several times. */
export function publicKey(pem: string): KeyObject {
  const key = parsed.get(pem) ?? parsePublicKey(pem);
  parsed.set(pem, key);
  return key;
}

/** A lone token is encrypted so that openssl can open it. An object may be too long for that, and becomes a JWE. */
export async function encryptPayload(pem: string, payload: Payload): Promise<string> {
  if (payload instanceof Secret) return encrypt(publicKey(pem), payload);
  return encryptAsJwe(publicKey(pem), new Secret(revealAsJson(payload).json));
}

/** The ciphertext goes into state. */
export function encryptedSink(pem: string): Sink {
  return {
    check: async () => void publicKey(pem),
    deliver: async (payload) => ({ encrypted_token: await encryptPayload(pem, payload) }),
    withdraw: async () => {},
  };
}
