import { Secret } from "../../../core/secret.ts";
import { unwrap, wrap } from "../../../vault/wrapping.ts";
import type { Context } from "../context.ts";
import { wholeSeconds } from "../durations.ts";
import { encryptPayload, publicKey } from "./encrypted.ts";
import type { Sink } from "./sink.ts";

/** The ciphertext goes into a response-wrap, and the wrapping token into state. */
export function wrappedSink(pem: string, ttl: string, context: Context): Sink {
  const seconds = wholeSeconds(ttl);
  return {
    async check() {
      publicKey(pem);
      // Only a trial shows whether the policy allows this ttl. One serves all resources.
      await context.trialWraps.get(seconds, async () => {
        const vault = await context.vault();
        await unwrap(vault, (await wrap(vault, { trial: true }, seconds)).token);
      });
    },

    async deliver(payload) {
      const made = await wrap(await context.vault(), { encrypted_token: await encryptPayload(pem, payload) }, seconds);
      return {
        wrapping_token: made.token.reveal(),
        wrapping_accessor: made.accessor,
        wrapping_expires_at: made.expiresAt,
      };
    },

    async withdraw({ wrapping_token: token, wrapping_expires_at: expiresAt }) {
      if (typeof token !== "string" || Date.parse(String(expiresAt)) < context.environment.now()) return;
      await unwrap(await context.vault(), new Secret(token));
    },
  };
}
