import type * as v from "valibot";
import { Failure } from "../core/failure.ts";
import { matching, type Reply } from "../core/http.ts";
import { type Secret, scrub } from "../core/secret.ts";
import { isObject } from "../core/text.ts";
import type { VaultRequest } from "./request.ts";
import type { Settings } from "./settings.ts";

const CAPABILITY = { GET: '"read"', LIST: '"list"', DELETE: '"delete"', POST: '"update"' };

/** A reply from Vault, and what to tell the user when it is not the one that was hoped for. */
export class VaultReply implements Reply {
  readonly status: number;
  readonly headers: Headers;
  readonly json: unknown;
  readonly errors: string[];
  readonly #warnings: string[];

  constructor(
    reply: Reply,
    private readonly request: VaultRequest,
    private readonly settings: Settings,
    private readonly secrets: Secret[],
  ) {
    this.status = reply.status;
    this.headers = reply.headers;
    this.json = reply.json;
    const { errors, warnings, data } = isObject(reply.json) ? reply.json : {};
    const texts = (value: unknown): string[] => [value].flat().filter((text) => typeof text === "string");
    // Some backends put their error inside `data`.
    this.errors = texts(errors ?? (reply.status >= 400 && isObject(data) && data.error));
    this.#warnings = texts(warnings);
  }

  /** The body of a reply that must be a 200 of this shape. */
  body<Shape extends v.GenericSchema>(shape: Shape): v.InferOutput<Shape> {
    const body = matching(this, 200, shape);
    if (body === undefined) throw this.failure();
    return body;
  }

  /** Throws unless the reply is a 204. */
  requireEmpty(): void {
    if (this.status !== 204) throw this.failure();
  }

  says(pattern: RegExp): boolean {
    return [...this.errors, ...this.#warnings].some((text) => pattern.test(text));
  }

  get sealed(): boolean {
    return this.status === 503 && this.says(/is sealed/);
  }

  get tokenRefused(): boolean {
    return this.status === 403 && this.says(/invalid token|bad token/);
  }

  /** Vault's own "there is nothing here", which no proxy's 404 looks like. */
  get absent(): boolean {
    return this.status === 404 && Bun.deepEquals(this.json, { errors: [] });
  }

  quote(): string {
    if (this.request.confidential) return "";
    return scrub(this.errors.join("; ").replace(/\d+ errors? occurred:|\t\* /g, ""), this.secrets).replace(/\.$/, "");
  }

  failure({ uncertain = this.status < 300 || this.status >= 500 || this.errors.length === 0 } = {}): Failure {
    const { method, path, token } = this.request;
    const { address, namespace, route } = this.settings;
    const place = namespace ? `${path} in the namespace ${namespace}` : path;
    if (this.sealed) return new Failure(`Vault at ${address} is sealed.`, "Ask its operator to unseal it.");
    if (this.tokenRefused) {
      return new Failure(`Your Vault token has expired or is not valid at ${address}.`, "Run `vault login`.");
    }
    if (this.status === 403 && this.errors.length > 0) {
      const capability =
        method === "POST" && /\/(meta)?data\//.test(path) ? '"create" and "update"' : CAPABILITY[method];
      const denial = `Vault denied access to ${place}, which needs ${capability}.`;
      if (token) {
        return new Failure(denial, "Check the path, or ask for a policy that grants that.", { code: "denied" });
      }
      return new Failure(
        `No Vault token was found, and Vault at ${address} demands one.`,
        "Run `vault login`, or set VAULT_TOKEN.",
      );
    }
    if (this.status === 404 && this.says(/no handler for route|unsupported path|Invalid path for a versioned/)) {
      return new Failure(
        `No Vault mount serves ${place}.`,
        `Check the path against \`vault ${path.startsWith("auth/") ? "auth" : "secrets"} list\`, and the namespace.`,
        { code: "wrong-path" },
      );
    }
    if (this.status === 429) {
      return new Failure(`Vault at ${address} is limiting requests (HTTP 429).`, "Try again later.", { uncertain });
    }
    const said = this.quote();
    // A KV v1 mount answers 200, in another shape.
    const code = this.status === 200 && isObject(this.json) ? "wrong-path" : undefined;
    const next =
      this.errors.length > 0
        ? "Check `vault status` and Vault's log, then try again."
        : `That is not a reply of Vault's: check ${route.settings.address} and its scheme, and any proxy in between.`;
    return new Failure(`Vault at ${address} answered HTTP ${this.status} for ${place}${said && `: ${said}`}.`, next, {
      code,
      uncertain,
    });
  }
}
