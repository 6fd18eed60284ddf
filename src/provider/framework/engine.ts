import type { Environment } from "../../core/environment.ts";
import { Failure, failedWith } from "../../core/failure.ts";
import { Diagnostics, type Path } from "./diagnostics.ts";
import { markComputedUnknown, planChange } from "./plan.ts";
import { type Operation, type PrivateState, type Provider, type Resource, Tainted } from "./resource.ts";
import { mapAttributes, UNKNOWN, type Values, withDefaults } from "./schema.ts";
import { throwIfStopping, unlessStopping } from "./stopping.ts";
import { validateAttributes } from "./validate.ts";

/** The version of every resource's state. Raise it, and migrate in `upgrade`, when old state would be misread. */
export const SCHEMA_VERSION = 1;

export interface Outcome {
  state: Values | null;
  privateState: PrivateState;
  diagnostics: Diagnostics;
}

/** A provider for the life of one process, on plain values. No method throws: failures are diagnostics. */
export class Engine<Context = unknown> {
  readonly #stop = new AbortController();
  readonly #applying = new Set<Promise<unknown>>();
  #context: Context;

  constructor(
    readonly provider: Provider<Context>,
    private readonly environment: Environment,
    /** Whether plans are only the prelude to a destroy. It is asked only when a resource refuses one. */
    private readonly destroying: () => boolean,
  ) {
    // Until it is configured, nothing about the provider is known.
    this.#context = provider.configure(
      mapAttributes(provider.attributes, () => UNKNOWN),
      environment,
    );
  }

  #resource(type: string): Resource<Context> {
    const resource = this.provider.resources[type];
    if (!resource)
      throw new Failure(`This version of the ${this.provider.name} provider has no ${type}.`, "Upgrade it.");
    return resource;
  }

  validateProvider(config: Values): Diagnostics {
    const diagnostics = new Diagnostics();
    validateAttributes(this.provider.attributes, config, diagnostics);
    return diagnostics;
  }

  configure(config: Values): void {
    this.#context = this.provider.configure(withDefaults(this.provider.attributes, config), this.environment);
  }

  validate(type: string, config: Values): Diagnostics {
    const diagnostics = new Diagnostics();
    try {
      const { attributes, validate } = this.#resource(type);
      validateAttributes(attributes, config, diagnostics);
      if (diagnostics.list.length === 0) validate?.(withDefaults(attributes, config));
    } catch (error) {
      diagnostics.fail(`Invalid ${type}`, error);
    }
    return diagnostics;
  }

  /** `stored` is read only once its version is known to fit the schema. */
  upgrade(type: string, version: number, stored: () => Values): Promise<Outcome> {
    return this.#run("load", type, { state: null, privateState: {} }, async ({ attributes }) => {
      if (version <= SCHEMA_VERSION) return { state: withDefaults(attributes, stored()) };
      throw new Failure(
        `Its state has schema version ${version}, which a newer provider wrote, and this one reads up to ${SCHEMA_VERSION}.`,
        "Upgrade the provider.",
      );
    });
  }

  import(type: string, id: string): Promise<Outcome> {
    return this.#run("import", type, { state: null, privateState: {} }, async (resource) => ({
      state: withDefaults(resource.attributes, resource.import(id)),
    }));
  }

  read(type: string, state: Values, privateState: PrivateState): Promise<Outcome> {
    return this.#run("refresh", type, { state, privateState }, async (resource, operation) => {
      try {
        const found = await unlessStopping(operation.stopping, () => resource.read(state, operation, privateState));
        return { state: found && { ...state, ...found.state }, privateState: found?.privateState ?? {} };
      } catch (error) {
        if (!failedWith(error, "not-yet-known")) throw error;
        operation.diagnostics.warn(`${type} was not refreshed`, error.message);
        return { state };
      }
    });
  }

  async plan(
    type: string,
    prior: Values | null,
    config: Values | null,
    privateState: PrivateState,
  ): Promise<Outcome & { replace: Path[] }> {
    const replace: Path[] = [];
    const outcome = await this.#run("plan", type, { state: prior, privateState }, (resource, operation) =>
      unlessStopping(operation.stopping, async () => {
        if (!config) return { state: null };
        const { attributes } = resource;
        const wanted = withDefaults(attributes, config);
        const planned = prior ? await planChange(attributes, { prior, wanted }, operation.context, replace) : wanted;
        if (!prior) markComputedUnknown(attributes, planned);
        await resource.plan?.({ prior, planned, replace, privateState }, operation).catch((error: unknown) => {
          // Nothing may stand between a user and revoking a token.
          if (!this.destroying()) throw error;
        });
        // A path counts only if its value changes, so a replacement for a computed attribute needs this too.
        if (replace.length > 0) markComputedUnknown(attributes, planned);
        return { state: planned };
      }),
    );
    return { ...outcome, replace };
  }

  /** If `cliIsGone` when a create ends, no state will hold the result, so it is destroyed again. */
  apply(
    type: string,
    prior: Values | null,
    planned: Values | null,
    privateState: PrivateState,
    cliIsGone: () => boolean,
  ): Promise<Outcome> {
    const verb = prior ? (planned ? "update" : "destroy") : "create";
    const applying = this.#run(verb, type, { state: prior, privateState }, async (resource, operation) => {
      throwIfStopping(operation.stopping);
      if (!planned) {
        if (prior) await resource.delete(prior, operation);
        return { state: null };
      }
      if (prior) {
        await resource.update?.(planned, operation);
        return { state: planned };
      }
      const created = await resource.create(planned, operation).catch((error: unknown) => {
        if (!(error instanceof Tainted)) throw error;
        operation.diagnostics.fail(`Cannot create ${type}`, error);
        return error.state;
      });
      const state = mapAttributes(
        resource.attributes,
        ({ computed }, name) => (computed ? created : planned)[name] ?? null,
      );
      if (!cliIsGone()) return { state, privateState: {} };
      await resource.delete(state, operation);
      return { state: null };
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

  async #run(
    verb: string,
    type: string,
    before: Omit<Outcome, "diagnostics">,
    work: (resource: Resource<Context>, operation: Operation<Context>) => Promise<Partial<Outcome>>,
  ): Promise<Outcome> {
    const diagnostics = new Diagnostics();
    try {
      const after = await work(this.#resource(type), {
        context: this.#context,
        diagnostics,
        stopping: this.#stop.signal,
      });
      return { ...before, ...after, diagnostics };
    } catch (error) {
      diagnostics.fail(`Cannot ${verb} ${type}`, error);
      return { ...before, diagnostics };
    }
  }
}
