import * as v from "valibot";
import type { Environment } from "../../core/environment.ts";
import { Failure, failedWith } from "../../core/failure.ts";
import { matching } from "../../core/http.ts";
import { type Deadline, deadlineIn } from "../../core/retry.ts";
import { Secret } from "../../core/secret.ts";
import { type Call, callVault, commandCall, escapePath } from "../calls.ts";
import type { VaultOptions } from "../options.ts";
import type { VaultReply } from "../reply.ts";
import type { Settings } from "../settings.ts";
import { type Login, prepareLogin } from "./login.ts";
import { findToken, type GivenToken } from "./token.ts";

const REVOKE_TIMEOUT_MS = 1500;

export interface Identity extends GivenToken {
  /** Set only when this process logged in. */
  login?: { namespace: string; expiresAt: number; revocable: boolean };
}

const loginReply = v.object({
  auth: v.object({
    client_token: v.string(),
    lease_duration: v.number(),
    token_type: v.optional(v.string()),
    mfa_requirement: v.optional(v.unknown()),
  }),
});

/** This process's token for Vault. It logs in once, however many callers ask, and again when the token has expired. */
export class Session {
  #credential: Promise<Login | GivenToken> | undefined;
  #identity: Promise<Identity> | undefined;
  #closing: Promise<void> | undefined;
  readonly #obtained: Identity[] = [];

  constructor(
    private readonly options: VaultOptions,
    private readonly settings: Settings,
    private readonly environment: Environment,
  ) {}

  /** The token or the login that the settings give. Finding it sends no request. */
  credential(): Promise<Login | GivenToken> {
    this.#credential ??= prepareLogin(this.options, this.settings, this.environment).then<Login | GivenToken>(
      (login) => login ?? findToken(this.settings, this.environment),
    );
    return this.#credential;
  }

  /** The token to send. If it came from our own login and has expired or was `refused`, this logs in again. */
  async identity(deadline: Deadline, refused?: Identity): Promise<Identity> {
    this.#identity ??= this.#identify(deadline);
    const pending = this.#identity;
    const identity = await pending;
    if (!identity.login || (identity !== refused && this.environment.now() < identity.login.expiresAt)) return identity;
    if (this.#identity === pending) {
      this.#credential = undefined;
      this.#identity = undefined;
    }
    this.#identity ??= this.#identify(deadline);
    return this.#identity;
  }

  /** Revokes the tokens that this process obtained. A failure is ignored, since the token expires by itself. */
  close(): Promise<void> {
    // A second caller, such as a signal, must wait for the first before it ends the process.
    this.#closing ??= this.#revokeObtained();
    return this.#closing;
  }

  async #revokeObtained(): Promise<void> {
    await this.#identity?.catch(() => {});
    const live = this.#obtained.filter(({ login }) => login?.revocable);
    const deadline = deadlineIn(Math.min(REVOKE_TIMEOUT_MS, this.settings.timeoutMs));
    await Promise.allSettled(
      live.map(({ token, login }) =>
        callVault(this.settings, commandCall("tokenRevokeSelf"), { token, namespace: login?.namespace }, deadline),
      ),
    );
  }

  async #identify(deadline: Deadline): Promise<Identity> {
    const credential = await this.credential();
    if (!("method" in credential)) return credential;
    try {
      return await this.#logIn(credential, deadline);
    } catch (error) {
      // A rejected login is not tried again, because five rejections lock the role.
      if (!failedWith(error, "login-rejected")) this.#identity = undefined;
      // The failure is never uncertain, because the caller's own request was not sent.
      throw error instanceof Failure ? new Failure(error.problem, error.cure, { code: error.code }) : error;
    }
  }

  async #logIn({ method, path, namespace, fields }: Login, deadline: Deadline): Promise<Identity> {
    const startedAt = this.environment.now();
    // node-vault's login commands cannot leave out a JWT's role, nor name the mount of a certificate login.
    const logIn: Call = (client) => client.write(escapePath(path), fields);
    const reply = await callVault(this.settings, logIn, { namespace }, deadline);
    const auth = matching(reply, 200, loginReply)?.auth;
    if (!auth) throw loginFailure(method, path, reply, this.settings);
    if (auth.mfa_requirement) {
      throw new Failure(
        `Vault demands MFA for the ${method} login at ${path}.`,
        "Set VAULT_MFA to METHOD_ID:PASSCODE, or run `vault login` and leave out --auth.",
        { code: "login-rejected" },
      );
    }
    // Nine tenths of the lease, so that no request sets out with a token that is about to expire.
    const expiresAt = auth.lease_duration > 0 ? startedAt + auth.lease_duration * 900 : Number.POSITIVE_INFINITY;
    const login = { namespace, expiresAt, revocable: auth.token_type !== "batch" };
    const identity = { token: new Secret(auth.client_token), source: `the ${method} login`, login };
    this.#obtained.push(identity);
    return identity;
  }
}

function loginFailure(method: string, path: string, reply: VaultReply, { mfa }: Settings): Failure {
  // The Kubernetes and certificate methods reject some logins with a 500.
  const rejections = method === "kubernetes" || method === "cert" ? [400, 403, 500] : [400, 403];
  if (!rejections.includes(reply.status) || reply.errors.length === 0) return reply.failure();
  let cure = "Check the role and its credentials.";
  if (mfa) cure += " Check VAULT_MFA, whose passcode works only once.";
  if (reply.status === 403) {
    cure +=
      " Check also that the method is mounted there (--auth-mount), and that neither the role is locked nor its entity disabled.";
  }
  return new Failure(`Vault rejected the ${method} login at ${path}: ${reply.quote()}.`, cure, {
    code: "login-rejected",
  });
}
