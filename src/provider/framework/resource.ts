import type { Environment } from "../../core/environment.ts";
import { Failure } from "../../core/failure.ts";
import type { Diagnostics, Path } from "./diagnostics.ts";
import type { Attributes, Values } from "./schema.ts";

/** Data that the CLI stores with a resource and shows to nobody. A refresh leaves its findings there for the plan. */
export type PrivateState = Record<string, unknown>;

export interface Operation<Context> {
  context: Context;
  diagnostics: Diagnostics;
  /** Aborted once the user has interrupted, or the CLI is gone. */
  stopping: AbortSignal;
}

export interface Plan {
  /** Null when the resource is to be created. */
  prior: Values | null;
  planned: Values;
  /** The attributes that force a replacement. */
  replace: Path[];
  privateState: PrivateState;
}

/** A method that throws leaves state as it was. */
export interface Resource<Context> {
  description: string;
  attributes: Attributes<Context>;
  /** Rules that span attributes. It runs once each attribute has passed its own check. */
  validate?(config: Values): void;
  /** May amend or refuse the plan that follows from the schema. */
  plan?(plan: Plan, operation: Operation<Context>): Promise<void>;
  /** Gives the computed attributes. */
  create(planned: Values, operation: Operation<Context>): Promise<Values>;
  /** Gives the attributes that may have changed, or null on proof that the resource is gone. */
  read(
    state: Values,
    operation: Operation<Context>,
    privateState: PrivateState,
  ): Promise<{ state: Values; privateState?: PrivateState } | null>;
  /** Absent when changes in place concern state alone. */
  update?(planned: Values, operation: Operation<Context>): Promise<void>;
  delete(state: Values, operation: Operation<Context>): Promise<void>;
  /** Gives enough state for `read` to find the rest. */
  import(id: string): Values;
}

/** A failed create that left something behind. The CLI keeps it as tainted, and a later apply destroys it. */
export class Tainted extends Failure {
  constructor(
    message: string,
    readonly state: Values,
  ) {
    super(message);
  }
}

export interface Provider<Context> {
  name: string;
  description: string;
  attributes: Attributes;
  resources: Record<string, Resource<Context>>;
  /** Contacts nothing. Any part of `config` may be unknown. */
  configure(config: Values, environment: Environment): Context;
  close(context: Context): Promise<void>;
}
