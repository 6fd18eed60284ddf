import NodeVault from "node-vault";
import { Failure } from "../core/failure.ts";
import { LostReply, type Outgoing, send } from "../core/http.ts";
import { Again, type Deadline, withRetries } from "../core/retry.ts";
import { revealAsJson, Secret } from "../core/secret.ts";
import { segment } from "../core/text.ts";
import { VaultReply } from "./reply.ts";
import type { Settings } from "./settings.ts";

const MAX_REDIRECTS = 3;

export interface VaultRequest {
  method: "GET" | "LIST" | "POST" | "DELETE";
  /** Unescaped, without `v1/`. */
  path: string;
  /** A Secret in here is revealed to Vault. */
  body?: Record<string, unknown>;
  headers?: Record<string, string>;
  token?: Secret;
  namespace?: string;
  /** Whether a POST may be sent again after an unknown outcome. The other methods always may. */
  repeatable?: boolean;
  /** Vault's reply is never quoted: the request or the reply holds a stored or minted token. */
  confidential?: boolean;
  /** Errors that are an answer, although they come with a 500. */
  expect?: RegExp;
}

/** One request to Vault, through redirects and retries, to the reply that settles it. */
export function exchange(settings: Settings, request: VaultRequest, deadline: Deadline): Promise<VaultReply> {
  // node-vault is told that each call succeeded, since it would keep only a failure's first message.
  const transport = async ({ uri, method, headers }: { uri: string } & Outgoing) => ({
    statusCode: 200,
    body: await deliver(settings, request, { url: new URL(uri), method, headers }, deadline),
  });
  const client = NodeVault({ commands: {}, debug() {}, "request-promise": { defaults: () => transport } });
  // Set afterwards, so that it falls back to no variable of its own.
  Object.assign(client, {
    endpoint: settings.endpoint,
    pathPrefix: "",
    token: request.token?.reveal(),
    namespace: request.namespace ?? settings.namespace,
  });
  // Some proxies drop the LIST method.
  const listing = request.method === "LIST";
  return client.request({
    method: listing ? "GET" : request.method,
    path: `/${request.path.split("/").map(segment).join("/")}${listing ? "/?list=true" : ""}`,
    headers: {
      ...request.headers,
      "X-Vault-Request": "true",
      ...(request.body && { "Content-Type": "application/json" }),
    },
  });
}

function deliver(
  settings: Settings,
  request: VaultRequest,
  outgoing: Outgoing,
  deadline: Deadline,
): Promise<VaultReply> {
  const repeatable = request.repeatable ?? request.method !== "POST";
  const body = request.body && revealAsJson(request.body);
  const extraHeaders = Object.values(settings.headers).map((value) => new Secret(value));
  const secrets = [request.token ?? [], body?.secrets ?? [], extraHeaders].flat();

  return withRetries(settings, { deadline, maxRetries: settings.maxRetries }, async (attempt) => {
    let { url } = outgoing;
    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      // The socket and VAULT_HEADERS, which may hold a gateway's credentials, are for the configured address alone.
      const configured = url.origin === outgoing.url.origin;
      const route = configured ? settings.route : { ...settings.route, unix: undefined };
      const headers = configured ? { ...settings.headers, ...outgoing.headers } : outgoing.headers;
      let reply: VaultReply;
      try {
        reply = new VaultReply(
          await send(
            route,
            { ...outgoing, url, headers, body: body?.json },
            redirects > 0 ? { ...attempt, reason: "redirect" } : attempt,
          ),
          request,
          settings,
          secrets,
        );
      } catch (error) {
        if (!(error instanceof Failure) || (error.uncertain && !repeatable)) throw error;
        // A standby points at a dead leader until the election ends.
        if (error instanceof LostReply || (!configured && error.code === "unreachable")) {
          return new Again(error, !configured);
        }
        throw error;
      }
      if (reply.status !== 307) return settle(reply, request, repeatable, !configured);
      url = activeNode(reply, url, settings);
    }
    return new Again(
      new Failure("Vault's nodes redirect to each other.", "Check the cluster with `vault status`."),
      true,
    );
  });
}

function settle(
  reply: VaultReply,
  request: VaultRequest,
  repeatable: boolean,
  redirected: boolean,
): VaultReply | Again {
  const { status } = reply;
  const untouched =
    status === 412 || status === 429 || (status >= 500 && reply.says(/node not active|Vault is in standby/));
  if (untouched || (redirected && reply.sealed)) return new Again(reply.failure({ uncertain: false }), true, reply);
  if (status < 500 || status === 501 || reply.sealed || !repeatable || (request.expect && reply.says(request.expect))) {
    return reply;
  }
  return new Again(reply.failure(), status > 500 || reply.says(/leader|context canceled|forward/), reply);
}

/** The token goes along, so only a standby's kind of redirect is followed: the same request, at another node. */
function activeNode(reply: VaultReply, from: URL, settings: Settings): URL {
  const refuse = (why: string): Failure =>
    new Failure(`Vault at ${settings.address} sent a redirect, which was not followed: ${why}.`);
  if (!settings.followRedirects) {
    throw refuse("VAULT_DISABLE_REDIRECTS is set. Unset it, or use the active node's address");
  }
  const to = URL.parse(reply.headers.get("location") ?? "", from.href);
  const apiPath = from.pathname.slice(from.pathname.indexOf("/v1/"));
  if (!to || !/^https?:$/.test(to.protocol) || !to.pathname.endsWith(apiPath)) {
    throw refuse(
      `it does not lead to a Vault node. Check ${settings.route.settings.address}, and any proxy or sign-in page in between`,
    );
  }
  if (from.protocol === "https:" && to.protocol !== "https:") {
    throw refuse("it leads from https to http. Correct the active node's api_addr");
  }
  return to;
}
