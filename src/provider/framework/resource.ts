import type { Environment } from "../../core/environment.ts";
import { Failure } from "../../core/failure.ts";
import type { Diagnostics } from "./diagnostics.ts";
import type { Attributes } from "./schema.ts";
import type { Values } from "./values.ts";

/** Data that the CLI stores with a resource and shows to nobody. A refresh leaves its findings there for the plan. */
export type PrivateState = Record<string, unknown>;

export interface Operation<Context> {
  context: Context;
  diagnostics: Diagnostics;
  /** Aborted once the user has interrupted, or the CLI is gone. */
  stopping: AbortSignal;
}

/** One resource as the CLI stores it. In a result, `state` needs only what differs from the plan or the prior state. */
export interface Instance {
  state: Values;
  privateState: PrivateState;
  /** The result of an apply may differ from its plan, as the CLIs allow a provider of the old SDK. */
  legacyTypeSystem?: boolean;
}

export interface Change {
  /** Null for a create. */
  prior: Values | null;
  planned: Values;
  /** Unlike `planned`, it has the write-only arguments. */
  config: Values;
  privateState: PrivateState;
}

export type Update = Change & { prior: Values };

/**
 * A change that `Resource.plan` may amend. The CLI plans a replacement twice: with the prior state, and then as a
 * create that gets the first plan's private state.
 */
export interface Plan extends Change {
  /** The names of the attributes that force a replacement. */
  replace: string[];
}

/** A method that throws leaves state as it was, unless it throws a FailureWithState. */
export interface Resource<Context> {
  description: string;
  /** Raise it, and `migrate`, when older state would be misread. */
  schemaVersion: number;
  attributes: Attributes<Context>;
  /** Turns the JSON of an older version's state into this version's. */
  migrate?(stored: Record<string, unknown>): Record<string, unknown>;
  /** Sees each instance that the CLI loads from state, before any other call for it. */
  onLoad?(state: Values, context: Context): void;
  /** Whether a new instance is in use already, and so is not destroyed when the CLI dies before it can record it. */
  outlivesCli?(state: Values): boolean;
  /** Rules that span attributes. It runs once each attribute has passed its own check. */
  validate?(config: Values): void;
  plan?(plan: Plan, operation: Operation<Context>): Promise<void>;
  create(change: Change, operation: Operation<Context>): Promise<Instance>;
  /** Gives null only on proof that the resource is gone. */
  read(instance: Instance, operation: Operation<Context>): Promise<Instance | null>;
  update(update: Update, operation: Operation<Context>): Promise<Instance>;
  delete(instance: Instance, operation: Operation<Context>): Promise<void>;
  /** Gives enough state for `read` to find the rest. */
  import(id: string): Values;
  /** Takes over another type's state, for a `moved` block. No configuration is known yet. */
  move?(source: MoveSource): Instance;
}

export interface MoveSource {
  /** Terraform gives the whole address, and OpenTofu only the last part. */
  provider: string;
  type: string;
  schemaVersion: number;
  json: Record<string, unknown>;
  private: Uint8Array;
}

/** A failed apply that left something to record. After a create, the CLI keeps it as tainted and later destroys it. */
export class FailureWithState extends Failure {
  constructor(
    failure: Failure,
    readonly instance: Instance,
  ) {
    super(failure.problem, failure.cure);
  }
}

export interface Provider<Context> {
  name: string;
  description: string;
  attributes: Attributes;
  resources: Record<string, Resource<Context>>;
  /** Contacts nothing. Any part of `config` may be unknown. */
  configure(config: Values, environment: Environment, cliVersion: string): Context;
  close(context: Context): Promise<void>;
}
