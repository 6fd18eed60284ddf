import { Failure, failedWith } from "../core/failure.ts";
import { type Attempt, LostReply, send } from "../core/http.ts";
import { type Deadline, Retry, withRetries } from "../core/retry.ts";
import { revealAsJson, Secret } from "../core/secret.ts";
import { redirectTarget } from "./redirect.ts";
import { VaultReply } from "./reply.ts";
import type { VaultRequest } from "./request.ts";
import type { Settings } from "./settings.ts";

const MAX_REDIRECTS = 3;

/** Sends one request to Vault, through redirects and retries, and gives the final reply. */
export function exchange(settings: Settings, request: VaultRequest, url: URL, deadline: Deadline): Promise<VaultReply> {
  const repeatable = request.repeatable ?? request.method !== "POST";
  // Some proxies drop the LIST method.
  const firstUrl = request.method === "LIST" ? new URL(`${url}/?list=true`) : url;

  return withRetries(settings, { deadline, maxRetries: settings.maxRetries }, async (attempt) => {
    let target = firstUrl;
    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      const otherNode = target.origin !== url.origin;
      let reply: VaultReply;
      try {
        reply = await sendTo(target, settings, request, redirects > 0 ? { ...attempt, reason: "redirect" } : attempt);
      } catch (error) {
        // A standby points at a dead leader until the election ends.
        if (otherNode && failedWith(error, "unreachable")) return new Retry(error, { transient: true });
        if (repeatable && error instanceof LostReply) return new Retry(error, { transient: otherNode });
        throw error;
      }
      if (reply.status === 307) {
        target = redirectTarget(reply, target, settings);
      } else if (asksToWait(reply) || (otherNode && reply.sealed)) {
        return new Retry(reply.failure({ uncertain: false }), { transient: true, reply });
      } else if (repeatable && isServerFault(reply, request)) {
        const transient = reply.status > 500 || reply.says(/leader|context canceled|forward/);
        return new Retry(reply.failure(), { transient, reply });
      } else {
        return reply;
      }
    }
    const loop = new Failure("Vault's nodes redirect to each other.", "Check the cluster with `vault status`.");
    return new Retry(loop, { transient: true });
  });
}

async function sendTo(url: URL, settings: Settings, request: VaultRequest, attempt: Attempt): Promise<VaultReply> {
  // The socket and VAULT_HEADERS, which may hold a gateway's credentials, are for the configured address alone.
  const configured = url.origin === new URL(settings.endpoint).origin;
  const route = configured ? settings.route : { ...settings.route, unix: undefined };
  const body = request.body && revealAsJson(request.body);
  const headers = {
    ...(configured && settings.headers),
    ...request.headers,
    "X-Vault-Request": "true",
    ...(body && { "Content-Type": "application/json" }),
  };
  const method = request.method === "LIST" ? "GET" : request.method;
  const reply = await send(route, { method, url, headers, body: body?.json }, attempt);
  const extraHeaders = Object.values(settings.headers).map((value) => new Secret(value));
  return new VaultReply(reply, request, settings, [request.token ?? [], body?.secrets ?? [], extraHeaders].flat());
}

/** Vault did nothing, and will serve the request later: it is behind (412), busy (429) or holding an election. */
function asksToWait(reply: VaultReply): boolean {
  if (reply.status === 412 || reply.status === 429) return true;
  return reply.status >= 500 && reply.says(/node not active|Vault is in standby/);
}

/** A 5xx that another try may cure. A sealed or uninitialised (501) Vault needs its operator. */
function isServerFault(reply: VaultReply, { expect }: VaultRequest): boolean {
  if (reply.status < 500 || reply.status === 501 || reply.sealed) return false;
  return !(expect && reply.says(expect));
}
