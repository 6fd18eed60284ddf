import * as v from "valibot";
import { errorCode, Failure } from "./failure.ts";
import { readUpTo } from "./files.ts";
import { parseJson } from "./text.ts";
import { casToRetryWith, type TlsSettings, tlsOptions, UNTRUSTED } from "./tls.ts";
import { trace, traceable } from "./trace.ts";

const MAX_REPLY_MIB = 8;

/** A server, and how to reach it. */
export interface Route {
  /** The server's name in messages. */
  name: string;
  /** The settings that hold its address, its CA and its time-out, for messages. */
  settings: { address: string; ca: string; timeout: string };
  tls: TlsSettings;
  unix?: string;
  proxy(url: URL): URL | undefined;
}

export interface Outgoing {
  method: string;
  url: URL;
  headers: Record<string, string>;
  body?: string;
}

/** One try at a request. */
export interface Attempt {
  /** Aborted at the deadline. */
  signal: AbortSignal;
  /** Why this is not the first try, for the trace: "retry 1" or "redirect". */
  reason?: string;
}

export interface Reply {
  status: number;
  headers: Headers;
  /** `undefined` when the body is not JSON. */
  json: unknown;
}

/** The reply's body, if it has this status and shape. The shape is checked because a proxy can send the same status. */
export function matching<Shape extends v.GenericSchema>(
  reply: Reply,
  status: number,
  shape: Shape,
): v.InferOutput<Shape> | undefined {
  if (reply.status !== status) return undefined;
  const result = v.safeParse(shape, reply.json, { abortEarly: true });
  return result.success ? result.output : undefined;
}

/** The server's time when it replied. The Date header has whole seconds, so this is rounded up. */
export function serverTime({ headers }: Reply): number | undefined {
  return Date.parse(headers.get("date") ?? "") + 999 || undefined;
}

/** A server's address, if it is one that requests can be built on. */
export function parseServerUrl(text: string): URL | undefined {
  const url = URL.parse(text);
  return url && /^https?:$/.test(url.protocol) && !url.username && !url.password && !/[?#]/.test(text)
    ? url
    : undefined;
}

/** The connection broke after the request may have left. */
export class LostReply extends Failure {
  constructor(problem: string) {
    super(problem, "Check the network, then try again.", { uncertain: true });
  }
}

/** The one place where a request leaves the process. It follows no redirect and repeats nothing. */
export async function send(route: Route, request: Outgoing, attempt: Attempt): Promise<Reply> {
  const invalid = Object.entries(request.headers).find(([, value]) => /[^\t -~]/.test(value));
  if (invalid) {
    throw new Failure(
      `The ${invalid[0]} header for ${route.name} would hold a line break or a non-ASCII character.`,
      "Check the token or setting that it comes from.",
    );
  }
  const proxy = route.unix ? undefined : route.proxy(request.url);
  const { tls } = route;
  const startedAt = performance.now();
  const traceOutcome = (outcome: string): void => {
    const took = Math.round(performance.now() - startedAt);
    const note = attempt.reason ? ` (${attempt.reason})` : "";
    trace(`${route.name}: ${request.method} ${traceable(request.url)} ${outcome} in ${took} ms${note}`);
  };
  let response: Response;
  let body: string | undefined;
  try {
    // Each option is stated so that no NODE_* or BUN_* variable can change it.
    response = await fetch(request.url, {
      method: request.method,
      headers: request.headers,
      body: request.body,
      signal: attempt.signal,
      tls: tlsOptions(tls, request.url),
      redirect: "manual",
      verbose: false,
      ...(route.unix ? { unix: route.unix } : { proxy: proxy ? { url: proxy, respectNoProxy: false } : false }),
    });
    body = await readBody(response);
  } catch (error) {
    const code = errorCode(error);
    traceOutcome(code);
    const ca = await casToRetryWith(tls, code);
    if (ca) {
      route.tls = { ...tls, ca };
      return send(route, request, { ...attempt, reason: "retry with other CAs" });
    }
    const place = `${route.name} at ${route.unix ?? request.url.origin}`;
    throw describe(code, proxy ? `${place} (through the proxy ${proxy.host})` : place, route.settings);
  }
  traceOutcome(String(response.status));
  if (body === undefined) {
    const problem = `${route.name}'s reply is over the limit of ${MAX_REPLY_MIB} MiB.`;
    throw new Failure(problem, `Check ${route.settings.address}.`, { uncertain: true });
  }
  return { status: response.status, headers: response.headers, json: parseJson(body) };
}

/** The body as text, or `undefined` if it is over the limit. */
async function readBody(response: Response): Promise<string | undefined> {
  const limit = MAX_REPLY_MIB * 2 ** 20;
  const { headers } = response;
  const knownToFit = !headers.has("content-encoding") && Number(headers.get("content-length") ?? Number.NaN) <= limit;
  // A stream is used only to stop an unknown length at the limit, because it adds 3% to the time of a `get`.
  if (knownToFit || !response.body) return response.text();
  const bytes = await readUpTo(response.body, limit);
  return bytes && new TextDecoder().decode(bytes);
}

/** Explains a failed connection. Any code that does not prove that nothing was sent gives a LostReply. */
function describe(code: string, server: string, settings: Route["settings"]): Failure {
  const { address, ca } = settings;
  const known: [pattern: RegExp, cause: string, cure: string][] = [
    [/ECONNREFUSED|ENOENT|EACCES/, "the connection was refused", `Check ${address}, and that the server is up.`],
    [/ENOTFOUND|EAI_|DNS/, "the name is unknown", `Check ${address}, and your network or VPN.`],
    [UNTRUSTED, "its certificate is not trusted", `Set ${ca} to the file of the CA that signed it.`],
    [/ALTNAME/, "its certificate is for another name", `Check ${address}.`],
    [
      /CERT_HAS_EXPIRED|CERT_NOT_YET/,
      "its certificate is out of date",
      "Check this machine's clock, or have it renewed.",
    ],
    [/CERT|INVALID_CA|INVALID_PURPOSE/, "its certificate was refused", `Check ${ca}.`],
    [
      /EPROTO|WRONG_VERSION/,
      "the TLS handshake failed",
      `Check the scheme and port in ${address}, and whether a client certificate is needed.`,
    ],
    [/FailedToOpenSocket/, "no connection could be opened", `Check ${address} and the certificate files.`],
    [/PROXY/i, "the proxy refused the connection", "Check the proxy variables and NO_PROXY."],
  ];
  const [, cause, cure] = known.find(([pattern]) => pattern.test(code)) ?? [];
  const down = /ECONNREFUSED|ENOTFOUND/.test(code);
  if (cause) {
    return new Failure(`Cannot reach ${server}: ${cause} (${code}).`, cure, { code: down ? "unreachable" : undefined });
  }
  return new LostReply(`The connection to ${server} broke (${code}).`);
}
