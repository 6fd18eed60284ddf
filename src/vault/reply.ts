import * as v from "valibot";
import { Failure } from "../core/failure.ts";
import { matching, type Reply } from "../core/http.ts";
import { Secret, scrub } from "../core/secret.ts";
import { isObject } from "../core/text.ts";
import type { VaultRequest } from "./request.ts";
import type { Settings } from "./settings.ts";

const CAPABILITY = { GET: '"read"', LIST: '"list"', DELETE: '"delete"', POST: '"update"' };

const INVALID_TOKEN = /invalid token|bad token/;

const wrappedReply = v.object({ wrap_info: v.object({ token: v.string() }) });

/** Every valid token may read this path, whatever its policies. */
export const OPEN_TO_ANY_TOKEN = "sys/internal/ui/mounts";

/** A reply from Vault, and the Failure that explains it to the user when a caller cannot use it. */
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

  /** Vault refuses the token itself, on any path. */
  get tokenRefused(): boolean {
    if (this.status !== 403) return false;
    return this.says(INVALID_TOKEN) || (this.request.path === OPEN_TO_ANY_TOKEN && this.says(/permission denied/));
  }

  /** Vault refuses this request, and does not say that the token is at fault. */
  get denied(): boolean {
    return this.status === 403 && this.says(/permission denied/) && !this.tokenRefused;
  }

  /** The token that opens this reply, if it is wrapped. */
  get wrappingToken(): Secret | undefined {
    const token = matching(this, 200, wrappedReply)?.wrap_info.token;
    return token ? new Secret(token) : undefined;
  }

  /** Vault says that nothing is at the path. A proxy's 404 has another body. */
  get absent(): boolean {
    return this.status === 404 && Bun.deepEquals(this.json, { errors: [] });
  }

  /** Vault's errors, less anything that could be a secret. */
  quote(): string {
    if (this.request.confidential) return "";
    return scrub(this.errors.join("; ").replace(/\d+ errors? occurred:|\t\* /g, ""), this.secrets).replace(/\.$/, "");
  }

  /** Unless Vault itself refused the request, it may have been carried out. */
  failure({ uncertain = this.status < 300 || this.status >= 500 || this.errors.length === 0 } = {}): Failure {
    const { path } = this.request;
    const { address, route } = this.settings;
    if (this.sealed) return new Failure(`Vault at ${address} is sealed.`, "Ask its operator to unseal it.");
    if (this.status === 403 && this.errors.length > 0) return this.#forbidden();
    if (this.status === 404 && this.says(/no handler for route|unsupported path|Invalid path for a versioned/)) {
      return new Failure(
        `No Vault mount serves ${this.#place}.`,
        `Check the path against \`vault ${path.startsWith("auth/") ? "auth" : "secrets"} list\`, and the namespace.`,
        { code: "wrong-path" },
      );
    }
    if (this.status === 429) {
      return new Failure(`Vault at ${address} is limiting requests (HTTP 429).`, "Try again later.", { uncertain });
    }
    if (this.status === 401 && this.errors.length === 0) {
      return new Failure(
        `A gateway in front of Vault at ${address} demands credentials (HTTP 401).`,
        `Check the user name and password in ${route.settings.address}, or VAULT_HEADERS.`,
        { uncertain },
      );
    }
    if (this.wrappingToken) {
      return new Failure(
        `Vault holds back its reply for ${this.#place} until a control group approves the request.`,
        "Nothing here can wait for an approval. Choose a path that no control group guards.",
        { uncertain },
      );
    }
    const said = this.quote();
    // A KV v1 mount answers 200, in another shape.
    const code = this.status === 200 && isObject(this.json) ? "wrong-path" : undefined;
    const cure =
      this.errors.length > 0
        ? "Check `vault status` and Vault's log, then try again."
        : `That is not a reply of Vault's: check ${route.settings.address} and its scheme, and any proxy in between.`;
    const problem = `Vault at ${address} answered HTTP ${this.status} for ${this.#place}${said && `: ${said}`}.`;
    return new Failure(problem, cure, { code, uncertain });
  }

  #forbidden(): Failure {
    const { method, path, token, tokenSource = "" } = this.request;
    const { address } = this.settings;
    // The variable outranks whatever a login stores.
    const logIn = /^(VAULT|BAO)_TOKEN$/.test(tokenSource)
      ? `Put a new token in ${tokenSource}, or unset it and run \`vault login\`.`
      : "Run `vault login`.";
    if (this.says(INVALID_TOKEN)) {
      return new Failure(`Your Vault token has expired or is not valid at ${address}.`, logIn);
    }
    if (this.tokenRefused) {
      return new Failure(
        `Vault at ${address} refuses your token on every path: it has expired, its entity is disabled, or it is bound to other addresses or another namespace.`,
        `${logIn} If that does not help, ask Vault's operator, whose log names the reason.`,
      );
    }
    if (this.says(/\bMFA\b/i)) {
      return new Failure(`Vault demands MFA for ${this.#place}.`, "Set VAULT_MFA to METHOD:PASSCODE.");
    }
    if (!token) {
      return new Failure(
        `No Vault token was found, and Vault at ${address} demands one.`,
        "Run `vault login`, or set VAULT_TOKEN.",
      );
    }
    const capability = method === "POST" && /\/(meta)?data\//.test(path) ? '"create" and "update"' : CAPABILITY[method];
    return new Failure(
      `Vault denied access to ${this.#place}, which needs ${capability}.`,
      "Check the path, or ask for a policy that grants that.",
      { code: "denied" },
    );
  }

  get #place(): string {
    const { namespace } = this.settings;
    return namespace ? `${this.request.path} in the namespace ${namespace}` : this.request.path;
  }
}
