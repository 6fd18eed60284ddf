import type { KeyObject } from "node:crypto";
import { encrypt, parsePublicKey } from "../../../core/rsa.ts";
import type { Sink } from "./sink.ts";

const parsed = new Map<string, KeyObject>();

/** Parsed once, since many resources share one key and each is validated several times. */
export function publicKey(pem: string): KeyObject {
  const key = parsed.get(pem) ?? parsePublicKey(pem);
  parsed.set(pem, key);
  return key;
}

/** The ciphertext goes into state. */
export function encryptedSink(pem: string): Sink {
  return {
    check: async () => void publicKey(pem),
    deliver: async (token) => ({ encrypted_token: encrypt(publicKey(pem), token) }),
    withdraw: async () => {},
  };
}
