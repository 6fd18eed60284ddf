import { Failure, failedWith } from "../core/failure.ts";
import { type Attempt, LostReply, send } from "../core/http.ts";
import { type Deadline, Retry, withRetries } from "../core/retry.ts";
import { revealAsJson, type Secret } from "../core/secret.ts";
import { basicAuthorization } from "./address.ts";
import { isRedirect, redirectTarget } from "./redirect.ts";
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
    let otherNode = false;
    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      let reply: VaultReply;
      try {
        reply = await sendTo(target, settings, request, redirects > 0 ? { ...attempt, reason: "redirect" } : attempt);
      } catch (error) {
        // A standby points at a dead leader until the election ends.
        if (otherNode && failedWith(error, "unreachable")) return new Retry(error, { transient: true });
        if (repeatable && error instanceof LostReply) return new Retry(error, { transient: otherNode });
        throw error;
      }
      if (isRedirect(reply)) {
        target = redirectTarget(reply, target, settings);
        // A standby answers 307. Any other redirect is a front end's, and its target is as fixed as the address.
        otherNode = reply.status === 307 && target.origin !== url.origin;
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
  const secretHeaders = secretHeadersFor(url, settings);
  const body = request.body && revealAsJson(request.body);
  const headers = {
    ...Object.fromEntries(Object.entries(secretHeaders).map(([name, value]) => [name, value.reveal()])),
    ...settings.writeIndex.headers(),
    ...request.headers,
    "X-Vault-Request": "true",
    ...(body && { "Content-Type": "application/json" }),
  };
  // A redirect leads away from the socket.
  const route =
    url.origin === new URL(settings.endpoint).origin ? settings.route : { ...settings.route, unix: undefined };
  const method = request.method === "LIST" ? "GET" : request.method;
  const reply = await send(route, { method, url, headers, body: body?.json }, attempt);
  settings.writeIndex.record(reply);
  const sent = [request.token, settings.userInfo, ...Object.values(secretHeaders), ...(body?.secrets ?? [])];
  return new VaultReply(
    reply,
    request,
    settings,
    sent.filter((secret) => secret !== undefined),
  );
}

/** A gateway's credentials never follow a redirect to another server. */
function secretHeadersFor(url: URL, { endpoint, headers, userInfo, mfa }: Settings): Record<string, Secret> {
  const configured = new URL(endpoint);
  const sameOrigin = url.origin === configured.origin;
  const upgraded = url.hostname === configured.hostname && configured.protocol === "http:" && url.protocol === "https:";
  // As in Go, an Authorization in VAULT_HEADERS wins over the address's.
  const authorized = Object.keys(headers).some((name) => name.toLowerCase() === "authorization");
  return {
    ...(sameOrigin && userInfo && !authorized && { Authorization: basicAuthorization(userInfo) }),
    ...((sameOrigin || upgraded) && headers),
    ...(mfa && { "X-Vault-MFA": mfa }),
  };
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
