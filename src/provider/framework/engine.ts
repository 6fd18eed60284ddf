import type { Environment } from "../../core/environment.ts";
import { Failure, failedWith } from "../../core/failure.ts";
import { Diagnostics } from "./diagnostics.ts";
import { planChange, withComputedUnknown } from "./plan.ts";
import {
  FailureWithState,
  type Instance,
  type MoveSource,
  type Operation,
  type PrivateState,
  type Provider,
  type Resource,
} from "./resource.ts";
import { resolve } from "./schema.ts";
import { throwIfStopping, unlessStopping } from "./stopping.ts";
import { refuseWriteOnly, validateAttributes } from "./validate.ts";
import { mapValues, UNKNOWN, type Values } from "./values.ts";

export interface Outcome {
  /** Null when the resource does not exist. */
  state: Values | null;
  privateState: PrivateState;
  legacyTypeSystem?: boolean;
  diagnostics: Diagnostics;
}

type Stored = Omit<Outcome, "diagnostics">;
const NOTHING: Stored = { state: null, privateState: {} };

export interface PlanRequest {
  prior: Values | null;
  /** Null for a destroy. */
  config: Values | null;
  privateState: PrivateState;
}

export interface ApplyRequest extends PlanRequest {
  planned: Values | null;
  /** Whether the result can no longer be handed back. */
  cliIsGone(): boolean;
}

/**
 * A provider for the life of one process. It takes and gives values as the CLI spells them, and hands them to each
 * resource resolved. No method throws: failures are diagnostics.
 */
export class Engine<Context = unknown> {
  readonly #stop = new AbortController();
  readonly #applying = new Set<Promise<unknown>>();
  #context: Context;

  constructor(
    readonly provider: Provider<Context>,
    private readonly environment: Environment,
  ) {
    // Until it is configured, nothing about the provider is known.
    this.#context = provider.configure(
      mapValues(provider.attributes, () => UNKNOWN),
      environment,
      "",
    );
  }

  validateProvider(config: Values): Diagnostics {
    const diagnostics = new Diagnostics();
    validateAttributes(this.provider.attributes, config, diagnostics);
    return diagnostics;
  }

  configure(config: Values, cliVersion = ""): void {
    this.#context = this.provider.configure(resolve(this.provider.attributes, config), this.environment, cliVersion);
  }

  validate(type: string, config: Values, { writeOnlyAllowed = true } = {}): Diagnostics {
    const diagnostics = new Diagnostics();
    try {
      const { attributes, validate } = this.#resource(type);
      if (!writeOnlyAllowed) refuseWriteOnly(attributes, config);
      validateAttributes(attributes, config, diagnostics);
      if (diagnostics.list.length === 0) validate?.(resolve(attributes, config));
    } catch (error) {
      diagnostics.fail(`Invalid ${type}`, error);
    }
    return diagnostics;
  }

  /** `decode` turns the JSON of state into values. It is called once that JSON is of this schema's version. */
  upgrade(
    type: string,
    version: number,
    json: Record<string, unknown>,
    decode: (json: Record<string, unknown>) => Values,
  ): Promise<Outcome> {
    return this.#run("load", type, NOTHING, async ({ attributes, schemaVersion, migrate, onLoad }, { context }) => {
      if (version > schemaVersion) {
        throw new Failure(
          `Its state has schema version ${version}, which a newer provider wrote, and this one reads up to ${schemaVersion}.`,
          "Upgrade the provider.",
        );
      }
      const state = decode(version < schemaVersion && migrate ? migrate(json) : json);
      onLoad?.(resolve(attributes, state), context);
      return { state, privateState: {} };
    });
  }

  import(type: string, id: string): Promise<Outcome> {
    return this.#run("import", type, NOTHING, async (resource) => ({
      state: resolve(resource.attributes, resource.import(id)),
      privateState: {},
    }));
  }

  move(type: string, source: MoveSource): Promise<Outcome> {
    return this.#run("move to", type, NOTHING, async ({ attributes, move }) => {
      if (!move) {
        throw new Failure(
          `It cannot take over the state of ${source.type}. Only sealed_resource can.`,
          `To keep that secret, move it to a sealed_resource with type = "${source.type}". To replace it, remove the moved block: apply then creates this resource and destroys the old one.`,
        );
      }
      const { state, privateState } = move(source);
      return { state: mapValues(attributes, (_, name) => state[name] ?? null), privateState };
    });
  }

  read(type: string, stored: Instance): Promise<Outcome> {
    return this.#run("refresh", type, stored, async (resource, operation) => {
      try {
        const instance = { ...stored, state: resolve(resource.attributes, stored.state) };
        const found = await unlessStopping(operation.stopping, () => resource.read(instance, operation));
        return found ? { ...found, state: { ...stored.state, ...found.state } } : NOTHING;
      } catch (error) {
        if (!failedWith(error, "not-yet-known")) throw error;
        operation.diagnostics.warn(`${type} was not refreshed`, error.message);
        return stored;
      }
    });
  }

  async plan(type: string, request: PlanRequest): Promise<Outcome & { replace: string[] }> {
    const { prior, config, privateState } = request;
    let replace: string[] = [];
    const outcome = await this.#run("plan", type, { state: prior, privateState }, (resource, operation) =>
      unlessStopping(operation.stopping, async () => {
        if (!config) return { state: null, privateState };
        const { attributes } = resource;
        const before = prior && resolve(attributes, prior);
        const wanted = resolve(attributes, config);
        const change = before
          ? await planChange(attributes, before, wanted, operation.context)
          : { planned: withComputedUnknown(attributes, wanted), replace };
        const plan = { ...change, prior: before, config: wanted, privateState };
        await resource.plan?.(plan, operation);

        replace = plan.replace;
        // The CLI replaces only for an attribute that changes, so a computed one in `replace` must become unknown.
        const planned = replace.length > 0 ? withComputedUnknown(attributes, plan.planned) : plan.planned;
        for (const [name, { type, writeOnly }] of Object.entries(attributes)) {
          if (writeOnly) planned[name] = null;
          if (type !== "object") continue;
          // The CLI takes an object only whole, and as the configuration or the prior state spells it.
          const unchanged = before && Bun.deepEquals(planned[name], before[name]);
          planned[name] = (unchanged ? prior?.[name] : config[name]) ?? null;
        }
        return { state: planned, privateState: plan.privateState };
      }),
    );
    return { ...outcome, replace };
  }

  apply(type: string, request: ApplyRequest): Promise<Outcome> {
    const { prior, planned, privateState } = request;
    const verb = prior ? (planned ? "update" : "destroy") : "create";
    const applying = this.#run(verb, type, { state: prior, privateState }, async (resource, operation) => {
      throwIfStopping(operation.stopping);
      const { attributes } = resource;
      const destroy = async (state: Values, privateState: PrivateState): Promise<Stored> => {
        await resource.delete({ state: resolve(attributes, state), privateState }, operation);
        return NOTHING;
      };
      if (!planned) return prior ? destroy(prior, privateState) : NOTHING;

      const config = resolve(attributes, request.config ?? planned);
      const change = { prior: null, planned: resolve(attributes, planned), config, privateState };
      const work = prior
        ? resource.update({ ...change, prior: resolve(attributes, prior) }, operation)
        : resource.create(change, operation);
      const result = await work.catch((error: unknown) => {
        if (!(error instanceof FailureWithState)) throw error;
        operation.diagnostics.fail(`Cannot ${verb} ${type}`, error);
        return error.instance;
      });
      // What is still unknown after an update has not changed.
      const state = mapValues(attributes, (_, name) => {
        const value = (name in result.state ? result.state : planned)[name] ?? null;
        return value === UNKNOWN ? (prior?.[name] ?? null) : value;
      });
      if (!prior && request.cliIsGone() && !resource.outlivesCli?.(state)) return destroy(state, result.privateState);
      return { ...result, state };
    });
    this.#applying.add(applying);
    return applying.finally(() => this.#applying.delete(applying));
  }

  stop(): void {
    this.#stop.abort();
  }

  /** Stops, lets each change that is under way reach a safe end, and gives back what the provider holds. */
  async close(): Promise<void> {
    this.stop();
    await Promise.all(this.#applying);
    await this.provider.close(this.#context);
  }

  #resource(type: string): Resource<Context> {
    const resource = this.provider.resources[type];
    if (resource) return resource;
    throw new Failure(`This version of the ${this.provider.name} provider has no ${type}.`, "Upgrade it.");
  }

  /** Runs `work`. If it throws, the outcome is `before` with an error. */
  async #run(
    verb: string,
    type: string,
    before: Stored,
    work: (resource: Resource<Context>, operation: Operation<Context>) => Promise<Stored>,
  ): Promise<Outcome> {
    const diagnostics = new Diagnostics();
    try {
      const operation = { context: this.#context, diagnostics, stopping: this.#stop.signal };
      return { ...(await work(this.#resource(type), operation)), diagnostics };
    } catch (error) {
      diagnostics.fail(`Cannot ${verb} ${type}`, error);
      return { ...before, diagnostics };
    }
  }
}
