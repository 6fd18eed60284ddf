import { Failure } from "../../../core/failure.ts";
import { LostReply, parseServerUrl, type Route, send } from "../../../core/http.ts";
import { readPem } from "../../../core/pem.ts";
import { isLoopback, standardProxy } from "../../../core/proxy.ts";
import { deadlineIn, Retry, timeoutMs, withRetries } from "../../../core/retry.ts";
import { revealAsJson, Secret } from "../../../core/secret.ts";
import { segment, shellWord } from "../../../core/text.ts";
import { parseDuration } from "../../../core/time.ts";
import type { Context } from "../context.ts";
import { ApiReply, type ServiceNames } from "./api-reply.ts";

/** A path with each value escaped as one segment. */
export function path(parts: TemplateStringsArray, ...values: string[]): string {
  return String.raw({ raw: parts }, ...values.map(segment));
}

export interface Connection extends ServiceNames {
  baseUrl: string;
  ca_file: string | null;
  timeout: string | null;
  contentType?: string;
  /** The Authorization header. */
  authorization?: Secret;
}

export const bearer = (token: Secret): Secret => new Secret(`Bearer ${token.reveal()}`);

/** A service's JSON API. */
export class Api {
  private constructor(
    private readonly connection: Connection,
    readonly address: string,
    readonly route: Route,
    readonly timeoutMs: number,
  ) {}

  static async open(connection: Connection, context: Context): Promise<Api> {
    const { name, baseUrl, settings, ca_file: caFile, timeout } = connection;
    const url = parseServerUrl(baseUrl);
    if (!url) {
      throw new Failure(
        `${settings.address} is not an address.`,
        "Write it as https://HOST, with no user name or query.",
      );
    }
    if (url.protocol === "http:" && !isLoopback(url)) {
      throw new Failure(
        `${settings.address} is plain HTTP, which would expose credentials and is allowed only on loopback.`,
        "Use https://.",
      );
    }
    const ca = caFile ? await readPem("CERTIFICATE", { name: "ca_file", value: caFile }) : undefined;
    const route: Route = {
      name,
      settings: { address: settings.address, ca: "ca_file", timeout: "timeout in the provider's configuration" },
      tls: { ca, rejectUnauthorized: true },
      proxy: (target) => standardProxy(context.environment.env, target),
    };
    return new Api(connection, url.href.replace(/\/+$/, ""), route, timeoutMs(parseDuration(timeout ?? "")));
  }

  /** Unless it is `repeatable`, a POST is sent again only after a 429, which says that it did nothing. */
  async call(
    method: "GET" | "POST" | "PATCH" | "DELETE",
    path: string,
    body?: unknown,
    { repeatable = method !== "POST" } = {},
  ): Promise<ApiReply> {
    const { contentType = "application/json", authorization } = this.connection;
    const headers = {
      Accept: contentType,
      "Content-Type": contentType,
      ...(authorization && { Authorization: authorization.reveal() }),
    };
    const request = {
      method,
      url: new URL(this.address + path),
      headers,
      body: body === undefined ? undefined : revealAsJson(body).json,
    };
    return withRetries(this, { deadline: deadlineIn(this.timeoutMs) }, async (attempt) => {
      try {
        const reply = new ApiReply(await send(this.route, request, attempt), `${method} ${path}`, this.connection);
        const retry = reply.status === 429 || (repeatable && reply.status >= 500);
        return retry ? new Retry(reply.failure(), { transient: reply.status === 429, reply }) : reply;
      } catch (error) {
        if (repeatable && error instanceof LostReply) return new Retry(error);
        throw error;
      }
    });
  }

  /** The command that sends a DELETE. The header goes through a pipe, so that no process list shows it. */
  deleteCommand(path: string, tokenVariable: string): string {
    return `echo "Authorization: Bearer $${tokenVariable}" | curl -fsS -X DELETE -H @- ${shellWord(this.address + path)}`;
  }
}
