import { Failure } from "../core/failure.ts";
import type { Reply } from "../core/http.ts";
import type { Settings } from "./settings.ts";

export function isRedirect({ status }: Reply): boolean {
  return [301, 302, 307, 308].includes(status);
}

/** Where a redirect leads. The token goes along, so it must lead to the same API path, and never from https to http. */
export function redirectTarget(reply: Reply, from: URL, settings: Settings): URL {
  const refusal = (why: string, cure: string): Failure =>
    new Failure(`Vault at ${settings.address} sent a redirect, which was not followed: ${why}.`, cure);
  if (!settings.followRedirects) {
    throw refusal("VAULT_DISABLE_REDIRECTS is set", "Unset it, or use the active node's address.");
  }
  const to = URL.parse(reply.headers.get("location") ?? "", from.href);
  const apiPath = from.pathname.slice(from.pathname.indexOf("/v1/"));
  if (!to || !/^https?:$/.test(to.protocol) || !to.pathname.endsWith(apiPath)) {
    throw refusal(
      "it does not lead to a Vault node",
      `Check ${settings.route.settings.address}, and any proxy or sign-in page in between.`,
    );
  }
  if (from.protocol === "https:" && to.protocol !== "https:") {
    throw refusal("it leads from https to http", "Correct the active node's api_addr, or the front end that sent it.");
  }
  return to;
}
