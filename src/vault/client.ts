import * as v from "valibot";
import type { Environment } from "../core/environment.ts";
import { matching } from "../core/http.ts";
import { type Deadline, deadlineIn } from "../core/retry.ts";
import { Session } from "./auth/session.ts";
import { exchange, type VaultRequest } from "./exchange.ts";
import { type Mount, Mounts } from "./mounts.ts";
import type { VaultOptions } from "./options.ts";
import type { VaultReply } from "./reply.ts";
import { loadSettings, type Settings } from "./settings.ts";

/** Vault, as this process's identity sees it. */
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

  async call(request: VaultRequest): Promise<VaultReply> {
    const deadline = this.deadline();
    const identity = await this.session.identity(deadline);
    const reply = await exchange(this.settings, { ...request, token: identity.token }, deadline);
    if (!identity.login || !reply.tokenRefused) return reply;
    const { token } = await this.session.identity(deadline, identity);
    return exchange(this.settings, { ...request, token }, deadline);
  }

  /** A call that must give a 200 of this shape. */
  async fetch<Shape extends v.GenericSchema>(request: VaultRequest, shape: Shape): Promise<v.InferOutput<Shape>> {
    const reply = await this.call(request);
    const body = matching(reply, 200, shape);
    if (body === undefined) throw reply.failure();
    return body;
  }

  async list(path: string): Promise<string[]> {
    const reply = await this.call({ method: "LIST", path });
    const keys = reply.absent
      ? []
      : matching(reply, 200, v.object({ data: v.object({ keys: v.array(v.string()) }) }))?.data.keys;
    if (!keys) throw reply.failure();
    return keys;
  }

  /** A call that must give a 204. */
  async perform(request: VaultRequest): Promise<void> {
    const reply = await this.call(request);
    if (reply.status !== 204) throw reply.failure();
  }

  /** A call that needs no identity, and so never logs in. */
  callAnonymously(request: VaultRequest): Promise<VaultReply> {
    return exchange(this.settings, request, this.deadline());
  }
}
