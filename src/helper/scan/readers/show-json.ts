import { isObject } from "../../../core/text.ts";
import { CURES } from "../cures.ts";
import {
  type Content,
  type Item,
  instanceAt,
  MAX_DEPTH,
  object,
  objects,
  otherItems,
  outputItem,
  tooDeep,
  unknownVersion,
  variableItem,
} from "../item.ts";

type Json = Record<string, unknown>;

/** The output of `show -json`, for state or for a plan. */
export function readShowJson(shown: Json): Content {
  const { format_version, values, prior_state, planned_values, variables, configuration, ...rest } = shown;
  const { resource_changes, resource_drift, deferred_changes, output_changes, ...others } = rest;
  if (!/^[01]\.\d+$/.test(String(format_version))) throw unknownVersion("JSON output", "1");
  const { provider_config, root_module } = object(configuration);
  const declared = object(object(root_module).variables);
  const deferred = objects(deferred_changes).map(({ resource_change }) => object(resource_change));
  const items = [
    ...[...objects(resource_changes), ...objects(resource_drift), ...deferred].flatMap(changeItems),
    ...entries(output_changes).flatMap(([name, { before, before_sensitive, after, after_sensitive }]) => [
      outputItem(name, before, before_sensitive),
      outputItem(name, after, after_sensitive),
    ]),
    ...[values, object(prior_state).values, planned_values]
      .map(object)
      .flatMap(({ root_module, outputs }) => [
        ...moduleItems(object(root_module), 0),
        ...entries(outputs).map(([name, { value, sensitive }]) => outputItem(name, value, sensitive)),
      ]),
    ...entries(variables).map(([name, { value }]) =>
      variableItem(name, value, object(declared[name]).sensitive === true),
    ),
    ...entries(provider_config).map(([name, { expressions }]) => configured(`provider.${name}`, expressions)),
    ...configurationItems(object(root_module), "", 0),
    ...otherItems(others),
  ];
  return { items };
}

function entries(value: unknown): [string, Json][] {
  return Object.entries(object(value)).map(([name, entry]) => [name, object(entry)]);
}

function moduleItems({ resources, child_modules }: Json, depth: number): Item[] {
  if (depth > MAX_DEPTH) throw tooDeep();
  return [
    ...objects(resources).flatMap(({ address, deposed_key, values, sensitive_values, identity }) => {
      const instance = instanceAt(String(address), deposed_key);
      const item = { ...instance, value: values, marks: sensitive_values };
      return identity ? [item, { ...instance, value: { identity } }] : [item];
    }),
    ...objects(child_modules).flatMap((child) => moduleItems(child, depth + 1)),
  ];
}

function changeItems({ address, deposed, change }: Json): Item[] {
  const instance = instanceAt(String(address), deposed);
  const { before, before_sensitive, after, after_sensitive, after_unknown, actions, ...others } = object(change);
  return [
    { ...instance, value: before, marks: before_sensitive },
    { ...instance, value: after, marks: after_sensitive },
    { ...instance, value: others },
  ];
}

/** The constants that the configuration spells out. */
function configurationItems(
  { resources, variables, outputs, module_calls }: Json,
  prefix: string,
  depth: number,
): Item[] {
  if (depth > MAX_DEPTH) throw tooDeep();
  return [
    ...objects(resources).map(({ address, type, expressions, provisioners, for_each_expression }) => ({
      ...configured(prefix + address, { ...object(expressions), provisioners, for_each: for_each_expression }),
      type: String(type),
    })),
    ...entries(variables).map(([name, variable]) => ({
      ...configured(`${prefix}var.${name}`, variable),
      name,
      marks: { default: variable.sensitive },
    })),
    ...entries(outputs).map(([name, { expression }]) => configured(`${prefix}output.${name}`, { value: expression })),
    ...entries(module_calls).flatMap(([name, { source, expressions, module }]) => [
      configured(`${prefix}module.${name}`, { source, ...object(expressions) }),
      ...configurationItems(object(module), `${prefix}module.${name}.`, depth + 1),
    ]),
  ];
}

function configured(address: string, expressions: unknown): Item {
  return { address, value: constants(expressions, 0), inSource: true, cure: CURES.configuration };
}

function constants(expression: unknown, depth: number): unknown {
  if (depth > MAX_DEPTH) throw tooDeep();
  if (Array.isArray(expression)) return expression.map((block) => constants(block, depth + 1));
  if (!isObject(expression)) return expression;
  if ("constant_value" in expression || Array.isArray(expression.references)) return expression.constant_value;
  return Object.fromEntries(Object.entries(expression).map(([name, part]) => [name, constants(part, depth + 1)]));
}
