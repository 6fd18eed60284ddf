import type { ServiceImpl } from "@connectrpc/connect";
import type { Diagnostics } from "../../framework/diagnostics.ts";
import type { Engine, Outcome } from "../../framework/engine.ts";
import type { PrivateState } from "../../framework/resource.ts";
import { type Attributes, declaredTypeOf } from "../../framework/schema.ts";
import { mapValues, type Type, type Values } from "../../framework/values.ts";
import { decodeValue, encodeValue, fromWire, parseStateJson } from "../codec.ts";
import { Diagnostic_Severity, type DynamicValue, type Provider } from "../gen/tfplugin6_pb.ts";
import { wireSchema } from "./wire-schema.ts";

const wirePath = (name: string) => ({ steps: [{ selector: { case: "attributeName" as const, value: name } }] });

const wireDiagnostics = ({ list }: Diagnostics) =>
  list.map(({ severity, summary, detail, attribute }) => ({
    severity: severity === "error" ? Diagnostic_Severity.ERROR : Diagnostic_Severity.WARNING,
    summary,
    detail,
    attribute: attribute === undefined ? undefined : wirePath(attribute),
  }));

const decodePrivateState = (bytes: Uint8Array): PrivateState => (parseStateJson(bytes) ?? {}) as PrivateState;

function wireOutcome({ state, privateState, legacyTypeSystem, diagnostics }: Outcome) {
  const json = JSON.stringify(privateState);
  return {
    newState: encodeValue(state),
    private: Buffer.from(json === "{}" ? "" : json),
    legacyTypeSystem,
    diagnostics: wireDiagnostics(diagnostics),
  };
}

const objectType = ({ attributes }: { attributes: Attributes }): Type => [
  "object",
  mapValues(attributes, declaredTypeOf),
];

/** Converts each call, hands it to the engine, and converts the answer back. */
export function providerService(engine: Engine, orphaned: () => boolean): ServiceImpl<typeof Provider> {
  const { provider } = engine;
  const resourceTypes = mapValues(provider.resources, objectType);
  // The engine refuses a resource that we lack, so its values do not matter.
  const typeOf = (typeName: string): Type => resourceTypes[typeName] ?? ["object", {}];
  const decode = (typeName: string, wire?: DynamicValue) => decodeValue(typeOf(typeName), wire) as Values | null;
  const decodeSettings = (wire?: DynamicValue) => (decodeValue(objectType(provider), wire) ?? {}) as Values;

  return {
    getProviderSchema: () => ({
      provider: wireSchema(provider),
      resourceSchemas: mapValues(provider.resources, wireSchema),
      serverCapabilities: { getProviderSchemaOptional: true, moveResourceState: true },
    }),

    validateProviderConfig: ({ config }) => ({
      diagnostics: wireDiagnostics(engine.validateProvider(decodeSettings(config))),
    }),

    configureProvider({ config, terraformVersion }) {
      engine.configure(decodeSettings(config), terraformVersion);
      return {};
    },

    validateResourceConfig({ typeName, config, clientCapabilities }) {
      const writeOnlyAllowed = clientCapabilities?.writeOnlyAttributesAllowed ?? false;
      return {
        diagnostics: wireDiagnostics(engine.validate(typeName, decode(typeName, config) ?? {}, { writeOnlyAllowed })),
      };
    },

    async upgradeResourceState({ typeName, version, rawState }) {
      const json = parseStateJson(rawState?.json) as Record<string, unknown>;
      const toValues = (current: unknown) => fromWire(typeOf(typeName), current) as Values;
      const { newState, diagnostics } = wireOutcome(await engine.upgrade(typeName, Number(version), json, toValues));
      return { upgradedState: newState, diagnostics };
    },

    async readResource({ typeName, currentState, private: bytes }) {
      const state = decode(typeName, currentState) ?? {};
      return wireOutcome(await engine.read(typeName, { state, privateState: decodePrivateState(bytes) }));
    },

    async planResourceChange({ typeName, priorState, config, priorPrivate }) {
      const plan = await engine.plan(typeName, {
        prior: decode(typeName, priorState),
        config: decode(typeName, config),
        privateState: decodePrivateState(priorPrivate),
      });
      const { newState, private: plannedPrivate, diagnostics } = wireOutcome(plan);
      return { plannedState: newState, plannedPrivate, requiresReplace: plan.replace.map(wirePath), diagnostics };
    },

    async applyResourceChange({ typeName, priorState, plannedState, config, plannedPrivate }, { signal }) {
      const outcome = await engine.apply(typeName, {
        prior: decode(typeName, priorState),
        planned: decode(typeName, plannedState),
        config: decode(typeName, config),
        privateState: decodePrivateState(plannedPrivate),
        cliIsGone: () => signal.aborted || orphaned(),
      });
      return wireOutcome(outcome);
    },

    async importResourceState({ typeName, id }) {
      const { state, diagnostics } = await engine.import(typeName, id);
      return {
        importedResources: state ? [{ typeName, state: encodeValue(state) }] : [],
        diagnostics: wireDiagnostics(diagnostics),
      };
    },

    async moveResourceState(request) {
      const outcome = await engine.move(request.targetTypeName, {
        provider: request.sourceProviderAddress,
        type: request.sourceTypeName,
        schemaVersion: Number(request.sourceSchemaVersion),
        json: parseStateJson(request.sourceState?.json) as Record<string, unknown>,
        private: request.sourcePrivate,
      });
      const { newState, private: targetPrivate, diagnostics } = wireOutcome(outcome);
      return { targetState: newState, targetPrivate, diagnostics };
    },

    stopProvider() {
      engine.stop();
      return {};
    },
  };
}
