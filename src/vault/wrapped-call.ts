import * as v from "valibot";
import { Failure } from "../core/failure.ts";
import { matching } from "../core/http.ts";
import { Retry, withRetries } from "../core/retry.ts";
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

/**
 * Makes a call under the options `fresh` and `wrapIfRequired`, and gives its reply unwrapped. An OpenBao standby
 * forwards a request whose reply is to be wrapped, which is the only way that a client has to reach the active node.
 */
export async function callWrapped(
  vault: Vault,
  send: (headers: Record<string, string>) => Promise<VaultReply>,
  { fresh, confidential }: RequestOptions,
): Promise<VaultReply> {
  const sendWrapped = (ttl: number) => send({ [WRAP_TTL_HEADER]: String(ttl) });
  let reply = await (fresh ? sendWrapped(WRAP_TTL_SECONDS) : send({}));
  // A denied request did nothing, so even a mint may be sent again.
  for (const ttl of reply.denied ? await ttlsInPolicy(vault) : []) {
    if (reply.denied) reply = await sendWrapped(ttl);
  }
  const token = reply.wrappingToken;
  if (!token) return reply;

  try {
    return await withRetries(vault.settings, { deadline: vault.deadline() }, async () => {
      const opened = await openWrap(vault, token, { confidential });
      // A standby may not have heard of the wrap yet.
      if (opened.says(USED_OR_EXPIRED)) return new Retry(opened.failure(), { transient: true });
      // It may also hear of it between the two forms that openWrap tries, and then denies the second.
      if (opened.denied) return new Retry(opened.failure());
      // Vault wraps only a 200, and a 404 that has data. Any other reply is about the unwrapping.
      if (opened.status !== 200 && !matching(opened, 404, v.object({ data: v.object({}) }))) throw opened.failure();
      return opened;
    });
  } catch (error) {
    // The call itself was carried out, whatever became of its reply.
    throw error instanceof Failure ? new Failure(error.problem, error.cure, { uncertain: true }) : error;
  }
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
