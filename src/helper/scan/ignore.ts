import { Failure } from "../../core/failure.ts";

/**
 * A test for the findings that `--ignore` names. A pattern matches an attribute, an address, or the two with a dot
 * between, and all that lies below its match. Only `*` is special.
 */
export function ignoredBy(list: string): (address: string, attribute: string) => boolean {
  // A comma inside a quoted key belongs to the pattern.
  const patterns = (list.match(/(?:"(?:[^"\\]|\\.)*"|[^,])+/g) ?? []).map((pattern) => pattern.trim()).filter(Boolean);
  if (patterns.length === 0) throw new Failure("--ignore names no pattern.", "List some, or leave the flag out.");
  const expressions = patterns.map((pattern) => {
    const source = pattern
      .split(/\*+/)
      .map((literal) => RegExp.escape(literal))
      .join(".*");
    // Without this, the attribute `data` would also name every data source.
    return { bareName: !/[.*]/.test(pattern), expression: new RegExp(`^${source}(?:$|[.[ ])`, "s") };
  });
  return (address, attribute) =>
    expressions.some(({ bareName, expression }) => {
      if (expression.test(attribute)) return true;
      if (bareName) return !address.includes(".") && expression.test(address);
      return [address, withoutKeys(address)].some((form) => expression.test(`${form}.${attribute}`));
    });
}

/** The address of the resource that an instance belongs to. */
export function withoutKeys(address: string): string {
  return address.replace(/\[(?:"(?:[^"\\]|\\.)*"|[^\]"]*)\]/g, "");
}
