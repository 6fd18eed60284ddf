// Acts as the CLI towards a vendor's provider, on plain values. Nothing that it gives back has been redacted.
import { connect } from "node:tls";
import { type Client, Code, ConnectError, createClient, type Transport } from "@connectrpc/connect";
import { createGrpcTransport, Http2SessionManager } from "@connectrpc/connect-node";
import type { Environment } from "../../../core/environment.ts";
import { Failure } from "../../../core/failure.ts";
import { trace } from "../../../core/trace.ts";
import type { Type, Values } from "../../framework/values.ts";
import { createCertificate } from "../certificate.ts";
import { decodeValue, encodeValue } from "../codec.ts";
import { GRPCController, GRPCStdio } from "../gen/controller_pb.ts";
import { Provider as Provider5 } from "../gen/tfplugin5_pb.ts";
import {
  type AttributePath,
  type Diagnostic,
  Diagnostic_Severity,
  type DynamicValue,
  Provider as Provider6,
} from "../gen/tfplugin6_pb.ts";
import type { Schema } from "./fields.ts";
import { type Child, startChild } from "./process.ts";
import { decodeSchema } from "./schema.ts";

/** The CLI kills us 2 s after it has asked us to end. */
const EXIT_TIMEOUT_MS = 1000;

export type Path = (string | number)[];

export interface Report {
  diagnostics: { isError: boolean; summary: string; detail: string; path: Path }[];
}

/** One resource as the vendor has it. */
export interface VendorObject {
  /** Null if it does not exist. */
  state: Values | null;
  private: Uint8Array;
  identity?: Uint8Array;
}

/** A resource type's name, and the type of its values. */
export interface ResourceType {
  name: string;
  type: Type;
}

export interface Schemas {
  /** The provider works without being asked for its schemas. */
  optional: boolean;
  settings: Schema;
  resourceNames: string[];
  /** Decodes one of those. */
  resource(name: string): Schema;
}

type Calls = Omit<Client<typeof Provider6>, "importResourceState" | "moveResourceState">;

function callsOf(protocol: 5 | 6, transport: Transport): Calls {
  if (protocol === 6) return createClient(Provider6, transport);
  const calls = createClient(Provider5, transport);
  return {
    ...calls,
    getProviderSchema: calls.getSchema,
    validateProviderConfig: calls.prepareProviderConfig,
    configureProvider: calls.configure,
    validateResourceConfig: calls.validateResourceTypeConfig,
    stopProvider: calls.stop,
  };
}

const pathOf = (path: AttributePath | undefined): Path =>
  path?.steps.map(({ selector: { value = "" } }) => (typeof value === "bigint" ? Number(value) : value)) ?? [];

function reportOf({ diagnostics }: { diagnostics: Diagnostic[] }): Report {
  return {
    diagnostics: diagnostics.map(({ severity, summary, detail, attribute }) => ({
      isError: severity !== Diagnostic_Severity.WARNING,
      summary,
      detail,
      path: pathOf(attribute),
    })),
  };
}

const stateOf = ({ type }: ResourceType, wire: DynamicValue | undefined) => decodeValue(type, wire) as Values | null;

export class PluginClient {
  readonly #calls: Calls;

  private constructor(
    private readonly name: string,
    private readonly child: Child,
    private readonly transport: Transport,
  ) {
    this.#calls = callsOf(child.protocol, transport);
    // The child blocks once its output is not read. It can hold secrets, so it is dropped.
    const output = createClient(GRPCStdio, transport).streamStdio({});
    void (async () => {
      for await (const _ of output);
    })().catch(() => {});
  }

  static async start(name: string, executable: string, environment: Environment): Promise<PluginClient> {
    const { key, cert } = createCertificate(Date.now());
    const child = await startChild(name, executable, cert, environment);
    const tls = { key, cert, ca: child.certificate, rejectUnauthorized: true, servername: "localhost" };
    const createConnection = () => connect({ ...child.socket, ...tls, ALPNProtocols: ["h2"] });
    const baseUrl = "https://localhost";
    const sessionManager = new Http2SessionManager(baseUrl, {}, { createConnection });
    return new PluginClient(name, child, createGrpcTransport({ baseUrl, sessionManager, acceptCompression: [] }));
  }

  get hasEnded(): boolean {
    return this.child.process.killed || this.child.process.exitCode !== null;
  }

  async schemas(): Promise<Schemas> {
    const reply = await this.#call("give its schema", this.#calls.getProviderSchema({}));
    const { protocol } = this.child;
    return {
      optional: reply.serverCapabilities?.getProviderSchemaOptional ?? false,
      settings: decodeSchema(protocol, reply.provider),
      resourceNames: Object.keys(reply.resourceSchemas),
      resource: (name) => decodeSchema(protocol, reply.resourceSchemas[name] ?? new Uint8Array()),
    };
  }

  async validateSettings(settings: Values): Promise<Report> {
    const request = { config: encodeValue(settings) };
    return reportOf(await this.#call("validate its settings", this.#calls.validateProviderConfig(request)));
  }

  async configure(settings: Values, terraformVersion: string): Promise<Report> {
    const request = { config: encodeValue(settings), terraformVersion };
    return reportOf(await this.#call("configure itself", this.#calls.configureProvider(request)));
  }

  async validate({ name }: ResourceType, config: Values): Promise<Report> {
    const clientCapabilities = { writeOnlyAttributesAllowed: true };
    const request = { typeName: name, config: encodeValue(config), clientCapabilities };
    return reportOf(await this.#call(`validate ${name}`, this.#calls.validateResourceConfig(request)));
  }

  async upgrade(resource: ResourceType, version: number, json: string): Promise<Report & { state: Values | null }> {
    const rawState = { json: Buffer.from(json) };
    const request = { typeName: resource.name, version: BigInt(version), rawState };
    const reply = await this.#call(`load ${resource.name}`, this.#calls.upgradeResourceState(request));
    return { ...reportOf(reply), state: stateOf(resource, reply.upgradedState) };
  }

  async read(resource: ResourceType, current: VendorObject): Promise<Report & VendorObject> {
    const request = {
      typeName: resource.name,
      currentState: encodeValue(current.state),
      private: current.private,
      currentIdentity: current.identity,
    };
    const reply = await this.#call(`read ${resource.name}`, this.#calls.readResource(request));
    const state = stateOf(resource, reply.newState);
    return { ...reportOf(reply), state, private: reply.private, identity: reply.newIdentity };
  }

  async plan(
    resource: ResourceType,
    prior: VendorObject,
    proposed: Values,
    config: Values,
  ): Promise<Report & VendorObject & { requiresReplace: Path[] }> {
    const request = {
      typeName: resource.name,
      priorState: encodeValue(prior.state),
      proposedNewState: encodeValue(proposed),
      config: encodeValue(config),
      priorPrivate: prior.private,
      priorIdentity: prior.identity,
    };
    const reply = await this.#call(`plan ${resource.name}`, this.#calls.planResourceChange(request));
    return {
      ...reportOf(reply),
      state: stateOf(resource, reply.plannedState),
      private: reply.plannedPrivate,
      identity: reply.plannedIdentity,
      requiresReplace: reply.requiresReplace.map(pathOf),
    };
  }

  async apply(
    resource: ResourceType,
    prior: Values | null,
    planned: VendorObject,
    config: Values | null,
  ): Promise<Report & VendorObject & { legacyTypeSystem: boolean }> {
    const request = {
      typeName: resource.name,
      priorState: encodeValue(prior),
      plannedState: encodeValue(planned.state),
      config: encodeValue(config),
      plannedPrivate: planned.private,
      plannedIdentity: planned.identity,
    };
    const reply = await this.#call(`apply ${resource.name}`, this.#calls.applyResourceChange(request));
    return {
      ...reportOf(reply),
      state: stateOf(resource, reply.newState),
      private: reply.private,
      identity: reply.newIdentity,
      legacyTypeSystem: reply.legacyTypeSystem,
    };
  }

  /** Asks the child to give up what it is doing. */
  stop(): void {
    this.#calls.stopProvider({}).catch(() => {});
  }

  kill(): void {
    this.child.process.kill("SIGKILL");
  }

  async close(): Promise<void> {
    // The child ends without a reply.
    createClient(GRPCController, this.transport)
      .shutdown({})
      .catch(() => {});
    const timer = setTimeout(() => this.kill(), EXIT_TIMEOUT_MS);
    await this.child.process.exited;
    clearTimeout(timer);
  }

  /** The child's own words for a failed call are dropped, since a panic can quote a secret. */
  async #call<Reply>(action: string, call: Promise<Reply>): Promise<Reply> {
    const startedAt = performance.now();
    let outcome = "OK";
    try {
      return await call;
    } catch (error) {
      outcome = Code[ConnectError.from(error).code];
      throw new Failure(
        `The ${this.name} provider crashed or was ended when it was asked to ${action} (${outcome}).`,
        "Try again. Its output can hold secrets and is not kept, so to debug it, use its own resource with test data.",
        { uncertain: true },
      );
    } finally {
      trace(`${this.name} provider: ${action}: ${outcome} in ${Math.round(performance.now() - startedAt)} ms`);
    }
  }
}
