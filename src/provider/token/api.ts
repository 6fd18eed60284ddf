import type * as v from "valibot";
import { firstSet } from "../../core/environment.ts";
import { Failure } from "../../core/failure.ts";
import { LostReply, matching, parseServerUrl, type Reply, type Route, send } from "../../core/http.ts";
import { readPem } from "../../core/pem.ts";
import { isLoopback, standardProxy } from "../../core/proxy.ts";
import { deadlineIn, Retry, timeoutMs, withRetries } from "../../core/retry.ts";
import { revealAsJson, Secret } from "../../core/secret.ts";
import { segment, shellWord } from "../../core/text.ts";
import { parseDuration } from "../../core/time.ts";
import type { Attributes } from "../framework/schema.ts";
import type { Context } from "./context.ts";
import { checkDuration } from "./durations.ts";

/** Settings that every service has. */
export const CONNECTION_SETTINGS = {
  ca_file: { type: "string", description: "A PEM file of CAs to trust in the place of the system's." },
  timeout: {
    type: "string",
    description: "How long a request may take, with its retries. Defaults to `20s`.",
    check: checkDuration,
  },
} as const satisfies Attributes;

/** A setting from the provider's configuration, or else from the variable that the official provider reads. */
export function setting(context: Context, configured: string | null, variable: string): string | undefined {
  return configured?.trim() || firstSet(context.environment.env, variable)?.value;
}

export function missing(argument: string, variable: string): never {
  throw new Failure(`Set ${variable}, or ${argument} in the provider's configuration.`);
}

export const httpsUnlessGiven = (host: string): string => (host.includes("://") ? host : `https://${host}`);

/** A path with each value escaped as one segment. */
export function path(parts: TemplateStringsArray, ...values: string[]): string {
  return String.raw({ raw: parts }, ...values.map(segment));
}

export interface Connection {
  name: string;
  baseUrl: string;
  /** The settings that hold the address and the credential, for messages. */
  settings: { address: string; credential: string };
  ca_file: string | null;
  timeout: string | null;
  contentType?: string;
  headers: Record<string, Secret>;
}

export const bearer = (token: string): Record<string, Secret> => ({ Authorization: new Secret(`Bearer ${token}`) });

export class ApiReply implements Reply {
  readonly status: number;
  readonly headers: Headers;
  readonly json: unknown;

  constructor(
    reply: Reply,
    private readonly request: string,
    private readonly connection: Connection,
  ) {
    this.status = reply.status;
    this.headers = reply.headers;
    this.json = reply.json;
  }

  /** The body of a reply that must have this status and shape. */
  body<Shape extends v.GenericSchema>(
    status: number,
    shape: Shape,
    hints?: Record<number, string>,
  ): v.InferOutput<Shape> {
    const body = matching(this, status, shape);
    if (body === undefined) throw this.failure(hints);
    return body;
  }

  /** A service's own words are never quoted, since they may hold a token. `hints` explain its statuses instead. */
  failure(hints: Record<number, string> = {}): Failure {
    const { name, settings } = this.connection;
    const refused = this.status >= 400 && this.status < 500 && (this.json !== undefined || this.status === 429);
    const usual: Record<number, string> = {
      401: `Check ${settings.credential}, and that it has not expired.`,
      403: `Check that ${settings.credential} has the permission for this.`,
      429: "It is limiting requests. Try again later, or lower -parallelism.",
    };
    const otherwise =
      this.status >= 500
        ? "Try again later."
        : refused
          ? "Check the resource's arguments."
          : `That is not a reply of its API, and no redirect is followed. Check ${settings.address}, and any proxy in between.`;
    const hint = (refused ? hints[this.status] : undefined) ?? usual[this.status] ?? otherwise;
    return new Failure(`${name} answered HTTP ${this.status} to ${this.request}.`, hint, { uncertain: !refused });
  }
}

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

  /** A POST is sent again only after a 429, which says that it did nothing. */
  async call(method: "GET" | "POST" | "PATCH" | "DELETE", path: string, body?: unknown): Promise<ApiReply> {
    const { contentType = "application/json" } = this.connection;
    const credentials = Object.entries(this.connection.headers).map(([name, value]) => [name, value.reveal()]);
    const headers = { Accept: contentType, "Content-Type": contentType, ...Object.fromEntries(credentials) };
    const request = {
      method,
      url: new URL(this.address + path),
      headers,
      body: body === undefined ? undefined : revealAsJson(body).json,
    };
    const repeatable = method !== "POST";
    return withRetries(this, { deadline: deadlineIn(this.timeoutMs) }, async (attempt) => {
      try {
        const reply = new ApiReply(await send(this.route, request, attempt), `${method} ${path}`, this.connection);
        const again = reply.status === 429 || (repeatable && reply.status >= 500);
        return again ? new Retry(reply.failure(), { transient: reply.status === 429, reply }) : reply;
      } catch (error) {
        if (repeatable && error instanceof LostReply) return new Retry(error);
        throw error;
      }
    });
  }

  /** The command that sends a DELETE. The header goes through a pipe, so that no process list shows it. */
  deleteCommand(path: string, header: string): string {
    return `echo "${header}" | curl -fsS -X DELETE -H @- ${shellWord(this.address + path)}`;
  }
}
