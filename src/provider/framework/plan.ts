import type { Attribute, Attributes } from "./schema.ts";
import { isKnown, isValues, mapValues, UNKNOWN, type Value, type Values } from "./values.ts";

/**
 * The values to plan for a resource that exists, and the attributes whose change cannot be made in place.
 * An argument that means what it meant keeps its prior spelling.
 */
export async function planChange<Context>(
  attributes: Attributes<Context>,
  prior: Values,
  config: Values,
  context: Context,
): Promise<{ planned: Values; replace: string[] }> {
  const planned: Values = {};
  const replace: string[] = [];
  for (const [name, attribute] of Object.entries(attributes)) {
    const before: Value = prior[name] ?? null;
    const after: Value = config[name] ?? null;
    if (attribute.computed || before === after) {
      planned[name] = before;
    } else if (attribute.type === "object" && isValues(before) && isValues(after)) {
      const inner = await planChange(attribute.attributes, before, after, context);
      planned[name] = inner.planned;
      if (inner.replace.length > 0) replace.push(name);
    } else if (await meanTheSame(attribute, before, after, context)) {
      planned[name] = before;
    } else {
      planned[name] = after;
      if (!attribute.inPlace) replace.push(name);
    }
  }
  return { planned, replace };
}

async function meanTheSame<Context>(
  attribute: Attribute<Context>,
  a: Value,
  b: Value,
  context: Context,
): Promise<boolean> {
  if (a === null || b === null || !isKnown(b)) return false;
  if (Array.isArray(a) && Array.isArray(b)) return Bun.deepEquals(new Set(a), new Set(b));
  return Bun.deepEquals(a, b) || ((await attribute.same?.(a as never, b as never, context)) ?? false);
}

export function withComputedUnknown(attributes: Attributes, values: Values): Values {
  return mapValues(attributes, ({ computed }, name) => (computed ? UNKNOWN : (values[name] ?? null)));
}
