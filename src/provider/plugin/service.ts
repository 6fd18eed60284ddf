import type { ServiceImpl } from "@connectrpc/connect";
import type { Diagnostics, Path } from "../framework/diagnostics.ts";
import type { Engine, Outcome } from "../framework/engine.ts";
import type { PrivateState } from "../framework/resource.ts";
import type { Values } from "../framework/schema.ts";
import { decodeValues, encodeValues } from "./codec.ts";
import { Diagnostic_Severity, type DynamicValue, type Provider } from "./gen/tfplugin6_pb.ts";
import { objectsAsMaps, wireSchema } from "./wire-schema.ts";

const wirePath = (path: Path) => ({ steps: path.map((attributeName) => ({ attributeName })) });

const wireDiagnostics = ({ list }: Diagnostics) =>
  list.map(({ severity, summary, detail, path }) => ({
    severity: severity === "error" ? Diagnostic_Severity.ERROR : Diagnostic_Severity.WARNING,
    summary,
    detail,
    // Given a path into an object, the CLIs point at the whole block.
    attribute: path && wirePath(path.slice(0, 1)),
  }));

const decodePrivateState = (bytes: Uint8Array): PrivateState => JSON.parse(new TextDecoder().decode(bytes) || "{}");

const wireOutcome = ({ state, privateState, diagnostics }: Outcome) => ({
  newState: encodeValues(state),
  private: Buffer.from(Object.keys(privateState).length > 0 ? JSON.stringify(privateState) : ""),
  diagnostics: wireDiagnostics(diagnostics),
});

/** Converts each call, hands it to the engine, and converts the answer back. */
export function providerService(engine: Engine, orphaned: () => boolean): ServiceImpl<typeof Provider> {
  const { provider } = engine;
  const decode = (type: string, wire: Partial<DynamicValue> | undefined): Values | null =>
    decodeValues(provider.resources[type]?.attributes ?? {}, wire);

  return {
    getProviderSchema: () => ({
      provider: wireSchema({ ...provider, attributes: objectsAsMaps(provider.attributes) }),
      resourceSchemas: Object.fromEntries(
        Object.entries(provider.resources).map(([type, resource]) => [type, wireSchema(resource)]),
      ),
      serverCapabilities: { getProviderSchemaOptional: true },
    }),

    validateProviderConfig: ({ config }) => ({
      diagnostics: wireDiagnostics(engine.validateProvider(decodeValues(provider.attributes, config) ?? {})),
    }),

    configureProvider({ config }) {
      engine.configure(decodeValues(provider.attributes, config) ?? {});
      return {};
    },

    validateResourceConfig: ({ typeName, config }) => ({
      diagnostics: wireDiagnostics(engine.validate(typeName, decode(typeName, config) ?? {})),
    }),

    async upgradeResourceState({ typeName, version, rawState }) {
      const stored = () => decode(typeName, { json: rawState?.json }) ?? {};
      const { newState, diagnostics } = wireOutcome(await engine.upgrade(typeName, Number(version), stored));
      return { upgradedState: newState, diagnostics };
    },

    async readResource({ typeName, currentState, private: privateState }) {
      return wireOutcome(
        await engine.read(typeName, decode(typeName, currentState) ?? {}, decodePrivateState(privateState)),
      );
    },

    async planResourceChange({ typeName, priorState, config, priorPrivate }) {
      const plan = await engine.plan(
        typeName,
        decode(typeName, priorState),
        decode(typeName, config),
        decodePrivateState(priorPrivate),
      );
      const { newState, private: privateState, diagnostics } = wireOutcome(plan);
      return {
        plannedState: newState,
        plannedPrivate: privateState,
        requiresReplace: plan.replace.map(wirePath),
        diagnostics,
      };
    },

    async applyResourceChange({ typeName, priorState, plannedState, plannedPrivate }, { signal }) {
      const [prior, planned] = [decode(typeName, priorState), decode(typeName, plannedState)];
      return wireOutcome(
        await engine.apply(
          typeName,
          prior,
          planned,
          decodePrivateState(plannedPrivate),
          () => signal.aborted || orphaned(),
        ),
      );
    },

    async importResourceState({ typeName, id }) {
      const { state, diagnostics } = await engine.import(typeName, id);
      return {
        importedResources: state ? [{ typeName, state: encodeValues(state) }] : [],
        diagnostics: wireDiagnostics(diagnostics),
      };
    },

    stopProvider() {
      engine.stop();
      return {};
    },
  };
}
