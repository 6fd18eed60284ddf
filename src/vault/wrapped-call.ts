import * as v from "valibot";
import { Failure } from "../core/failure.ts";
import { matching } from "../core/http.ts";
import { Retry, withRetries } from "../core/retry.ts";
import type { Secret } from "../core/secret.ts";
import type { Vault } from "./client.ts";
import type { VaultReply } from "./reply.ts";
import type { RequestOptions } from "./request.ts";
import { openWrap, USED_OR_EXPIRED, WRAP_TTL_HEADER } from "./wrapping.ts";

/** The wrap is opened at once, so it needs to outlive only the retries of that. */
const WRAP_TTL_SECONDS = 60;

const wrappingBounds = v.nullish(
  v.record(
    v.string(),
    v.object({ min_wrapping_ttl: v.optional(v.number()), max_wrapping_ttl: v.optional(v.number()) }),
  ),
  {},
);
const aclReply = v.object({ data: v.object({ exact_paths: wrappingBounds, glob_paths: wrappingBounds }) });

/** Sends the call with these further headers. */
type Send = (headers: Record<string, string>) => Promise<VaultReply>;

/**
 * Makes a call under the options `fresh` and `wrapIfRequired`, and gives its reply unwrapped. An OpenBao standby
 * forwards a request whose reply is to be wrapped, which is the only way that a client has to reach the active node.
 */
export function callWrapped(vault: Vault, send: Send, { fresh, confidential }: RequestOptions): Promise<VaultReply> {
  return withRetries(
    vault.settings,
    { deadline: vault.deadline(), maxRetries: vault.settings.maxRetries },
    async () => {
      const reply = await sendWithinPolicy(vault, send, fresh ? WRAP_TTL_SECONDS : undefined);
      const token = reply.wrappingToken;
      if (!token) return reply;
      try {
        return await openOwnWrap(vault, token, { confidential });
      } catch (error) {
        if (!(error instanceof Failure)) throw error;
        // The call itself was carried out. A wrap opens only once, so a retry has to make the call again.
        const failure = new Failure(error.problem, error.cure, { uncertain: true });
        if (fresh) return new Retry(failure);
        throw failure;
      }
    },
  );
}

/** Sends the call with this wrapping TTL, or none. If that is denied, it tries those that the policy allows. */
async function sendWithinPolicy(vault: Vault, send: Send, firstTtl: number | undefined): Promise<VaultReply> {
  const sendWith = (ttl: number | undefined) => send(ttl ? { [WRAP_TTL_HEADER]: String(ttl) } : {});
  let reply = await sendWith(firstTtl);
  if (!reply.denied) return reply;
  // A denied request did nothing, so even a mint may be sent again.
  for (const ttl of await ttlsInPolicy(vault)) {
    if (reply.denied && ttl !== firstTtl) reply = await sendWith(ttl);
  }
  return reply;
}

function openOwnWrap(vault: Vault, token: Secret, options: RequestOptions): Promise<VaultReply> {
  return withRetries(vault.settings, { deadline: vault.deadline() }, async () => {
    const opened = await openWrap(vault, token, options);
    // A standby may not have heard of the wrap yet.
    if (opened.says(USED_OR_EXPIRED)) return new Retry(opened.failure(), { transient: true });
    // It may also hear of it between the two forms that openWrap tries, and then denies the second.
    if (opened.denied) return new Retry(opened.failure());
    // Vault wraps only a 200, and a 404 that has data. Any other reply is about the unwrapping.
    if (opened.status !== 200 && !matching(opened, 404, v.object({ data: v.object({}) }))) throw opened.failure();
    return opened;
  });
}

/** One wrapping TTL that fits each of the token's rules with bounds. Vault does not say which rule denied a request. */
async function ttlsInPolicy(vault: Vault): Promise<Set<number>> {
  const acl = matching(await vault.read("sys/internal/ui/resultant-acl"), 200, aclReply)?.data;
  // Without the default policy, a token may not read its own rules.
  if (!acl) return new Set([WRAP_TTL_SECONDS]);
  const rules = [...Object.values(acl.exact_paths), ...Object.values(acl.glob_paths)];
  const bounded = rules.filter((rule) => rule.min_wrapping_ttl || rule.max_wrapping_ttl);
  return new Set(
    bounded.map(({ min_wrapping_ttl: min = 0, max_wrapping_ttl: max }) =>
      Math.min(Math.max(WRAP_TTL_SECONDS, min), max || Number.POSITIVE_INFINITY),
    ),
  );
}
