import * as v from "valibot";
import type { Environment } from "../core/environment.ts";
import { type Deadline, deadlineIn } from "../core/retry.ts";
import { Session } from "./auth/session.ts";
import { type Call, type Commands, callVault, commandCall, escapePath } from "./calls.ts";
import { type Mount, Mounts } from "./mounts.ts";
import type { VaultOptions } from "./options.ts";
import type { VaultReply } from "./reply.ts";
import type { RequestOptions, VaultRequest } from "./request.ts";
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
    const deadline = this.deadline();
    if (options.anonymous || options.token) return callVault(this.settings, call, options, deadline);
    const identity = await this.session.identity(deadline);
    const reply = await callVault(this.settings, call, { ...options, token: identity.token }, deadline);
    if (!identity.login || !reply.tokenRefused) return reply;
    const { token } = await this.session.identity(deadline, identity);
    return callVault(this.settings, call, { ...options, token }, deadline);
  }

  // The four methods below are the old form, until their callers have moved.
  call({ method, path, body, ...options }: VaultRequest): Promise<VaultReply> {
    return this.#call((client) => client.request({ method, path: `/${escapePath(path)}`, json: body }), options);
  }

  async fetch<Shape extends v.GenericSchema>(request: VaultRequest, shape: Shape): Promise<v.InferOutput<Shape>> {
    return (await this.call(request)).body(shape);
  }

  async perform(request: VaultRequest): Promise<void> {
    (await this.call(request)).requireEmpty();
  }

  callAnonymously(request: VaultRequest): Promise<VaultReply> {
    return this.call({ ...request, anonymous: true });
  }
}
