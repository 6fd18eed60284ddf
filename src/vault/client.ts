import * as v from "valibot";
import type { Environment } from "../core/environment.ts";
import { type Deadline, deadlineIn } from "../core/retry.ts";
import { type Identity, Session } from "./auth/session.ts";
import { type Call, type Commands, callVault, commandCall, escapePath } from "./calls.ts";
import { type Mount, Mounts } from "./mounts.ts";
import type { VaultOptions } from "./options.ts";
import { OPEN_TO_ANY_TOKEN, type VaultReply } from "./reply.ts";
import type { RequestOptions } from "./request.ts";
import { loadSettings, type Settings } from "./settings.ts";

const listReply = v.object({ data: v.object({ keys: v.array(v.string()) }) });

/** A client for Vault, under this process's identity. Paths are unescaped and have no `v1/`. */
export class Vault {
  private constructor(
    readonly settings: Settings,
    readonly session: Session,
    readonly now: () => number,
    private readonly mounts = new Mounts(),
    private readonly sharedDeadline?: Deadline,
  ) {}

  /** Reads the settings. Vault is not contacted until the first call. */
  static async open(options: VaultOptions, environment: Environment): Promise<Vault> {
    const settings = await loadSettings(options, environment);
    return new Vault(settings, new Session(options, settings, environment), environment.now);
  }

  /** The same Vault and session, with one deadline from now for all calls. Otherwise each call has its own. */
  withOneDeadline(): Vault {
    return new Vault(this.settings, this.session, this.now, this.mounts, this.deadline());
  }

  deadline(): Deadline {
    return this.sharedDeadline ?? deadlineIn(this.settings.timeoutMs);
  }

  mountOf(path: string): Promise<Mount> {
    return this.mounts.holding(this, path);
  }

  read(path: string, options?: RequestOptions): Promise<VaultReply> {
    return this.#call((client) => client.read(escapePath(path)), options);
  }

  /** A Secret in `data` is revealed to Vault. */
  write(path: string, data: Record<string, unknown>, options?: RequestOptions): Promise<VaultReply> {
    return this.#call((client) => client.write(escapePath(path), data), options);
  }

  delete(path: string, options?: RequestOptions): Promise<VaultReply> {
    return this.#call((client) => client.delete(escapePath(path)), options);
  }

  async list(path: string, options?: RequestOptions): Promise<string[]> {
    const reply = await this.#call((client) => client.list(escapePath(path)), options);
    return reply.absent ? [] : reply.body(listReply).data.keys;
  }

  command<Name extends keyof Commands>(
    name: Name,
    args?: Commands[Name],
    options?: RequestOptions,
  ): Promise<VaultReply> {
    return this.#call(commandCall(name, args), options);
  }

  async #call(call: Call, options: RequestOptions = {}): Promise<VaultReply> {
    if (options.anonymous || options.token) return callVault(this.settings, call, options, this.deadline());
    const send = (headers?: Record<string, string>) =>
      this.#callInSession(call, { ...options, headers: { ...options.headers, ...headers } });
    if (!options.fresh && !options.wrapIfRequired) return send();
    // Loaded here because a `get` never needs it.
    const { callWrapped } = await import("./wrapped-call.ts");
    return callWrapped(this, send, options);
  }

  /** Sends the session's token. If Vault refuses a token from our own login, this logs in once more. */
  async #callInSession(call: Call, options: RequestOptions): Promise<VaultReply> {
    const deadline = this.deadline();
    const identity = await this.session.identity(deadline);
    const reply = await this.#callAs(identity, call, options, deadline);
    if (!identity.login || !reply.tokenRefused) return reply;
    return this.#callAs(await this.session.identity(deadline, identity), call, options, deadline);
  }

  async #callAs(
    { token, source }: Identity,
    call: Call,
    options: RequestOptions,
    deadline: Deadline,
  ): Promise<VaultReply> {
    const sender = { token, tokenSource: source };
    const reply = await callVault(this.settings, call, { ...options, ...sender }, deadline);
    if (!token || !reply.denied) return reply;
    // A disabled entity, and on OpenBao an expired token, get the same denial as a policy that grants too little.
    const check: Call = (client) => client.read(OPEN_TO_ANY_TOKEN);
    const checked = await callVault(this.settings, check, sender, deadline).catch(() => undefined);
    return checked?.tokenRefused ? checked : reply;
  }
}
