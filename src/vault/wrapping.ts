import * as v from "valibot";
import { Failure, failedWith } from "../core/failure.ts";
import { matching } from "../core/http.ts";
import { Secret } from "../core/secret.ts";
import { isObject } from "../core/text.ts";
import { timestamp } from "../core/time.ts";
import type { Vault } from "./client.ts";
import type { JsonObject } from "./kv.ts";
import type { VaultReply } from "./reply.ts";
import type { RequestOptions } from "./request.ts";

export const WRAP_PATH = "sys/wrapping/wrap";
export const WRAP_TTL_HEADER = "X-Vault-Wrap-TTL";
export const USED_OR_EXPIRED = /wrapping token is not valid or does not exist/;

export interface Wrap {
  token: Secret;
  accessor: string;
  expiresAt: string;
}

const wrapReply = v.object({
  wrap_info: v.object({ token: v.string(), accessor: v.string(), ttl: v.number(), creation_time: v.string() }),
});

/** Whoever has the wrapping token can unwrap, so `data` must hold no plaintext. */
export async function wrap(vault: Vault, data: JsonObject, ttlSeconds: number): Promise<Wrap> {
  const headers = { [WRAP_TTL_HEADER]: String(ttlSeconds) };
  try {
    const reply = await vault.write(WRAP_PATH, data, { headers, repeatable: true });
    const info = reply.body(wrapReply).wrap_info;
    const expiresAt = timestamp(Date.parse(info.creation_time) + info.ttl * 1000);
    return { token: new Secret(info.token), accessor: info.accessor, expiresAt };
  } catch (error) {
    if (!failedWith(error, "denied")) throw error;
    throw new Failure(
      error.problem,
      `${error.cure} A ttl outside the policy's min_wrapping_ttl or max_wrapping_ttl is denied too.`,
      error,
    );
  }
}

/** The path that made a wrap, or `undefined` if the wrap is used or expired. Asking does not open it. */
export async function wrapOrigin(vault: Vault, token: Secret): Promise<string | undefined> {
  const reply = await vault.write("sys/wrapping/lookup", { token }, { anonymous: true, repeatable: true });
  const found = matching(reply, 200, v.object({ data: v.object({ creation_path: v.string() }) }));
  if (found || reply.says(USED_OR_EXPIRED)) return found?.data.creation_path;
  throw reply.failure();
}

/** Opens a wrap, which works once, and gives the reply that it holds. */
export async function openWrap(vault: Vault, token: Secret, options?: RequestOptions): Promise<VaultReply> {
  const reply = await vault.command("unwrap", undefined, { ...options, token });
  if (!reply.says(USED_OR_EXPIRED)) return reply;
  // An Agent or Proxy that forces its own token drops ours from the header, but passes on one in the body.
  return vault.write("sys/wrapping/unwrap", { token }, { ...options, anonymous: true });
}

/** The data in a wrap, which this opens. Gives `undefined` if it is used or expired. */
export async function unwrap(vault: Vault, token: Secret): Promise<JsonObject | undefined> {
  const reply = await openWrap(vault, token);
  const found = matching(reply, 200, v.object({ data: v.custom<JsonObject>(isObject) }));
  if (found || reply.says(USED_OR_EXPIRED)) return found?.data;
  if (!reply.denied) throw reply.failure();
  throw new Failure(
    "Vault denied the unwrapping, so the wrap is unopened.",
    'If an Agent or Proxy forces its own token, that token needs "update" on sys/wrapping/unwrap.',
  );
}
