import type { Path } from "./diagnostics.ts";
import { type Attribute, type Attributes, isKnown, isValues, UNKNOWN, type Value, type Values } from "./schema.ts";

/**
 * The values to plan for a resource that exists. An argument that means what it meant keeps its prior spelling.
 * Each real change that cannot be made in place is added to `replace`.
 */
export async function planChange<Context>(
  attributes: Attributes<Context>,
  { prior, wanted }: { prior: Values; wanted: Values },
  context: Context,
  replace: Path[],
  parent: Path = [],
): Promise<Values> {
  const planned: Values = {};
  for (const [name, attribute] of Object.entries(attributes)) {
    const before: Value = prior[name] ?? null;
    const after: Value = wanted[name] ?? null;
    if (attribute.computed || before === after) {
      planned[name] = before;
    } else if (attribute.type === "object" && isValues(before) && isValues(after)) {
      planned[name] = await planChange(attribute.attributes, { prior: before, wanted: after }, context, replace, [
        ...parent,
        name,
      ]);
    } else if (await meanTheSame(attribute, before, after, context)) {
      planned[name] = before;
    } else {
      planned[name] = after;
      if (!attribute.inPlace) replace.push([...parent, name]);
    }
  }
  return planned;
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

export function markComputedUnknown(attributes: Attributes, planned: Values): void {
  for (const [name, attribute] of Object.entries(attributes)) if (attribute.computed) planned[name] = UNKNOWN;
}
