import { Failure, failedWith } from "../../core/failure.ts";
import type { Diagnostics, Path } from "./diagnostics.ts";
import { type Attributes, holdsSecret, isKnown, isValues, type Values } from "./schema.ts";

/** Checks what is known. The CLI validates again at plan and at apply, as more becomes known. */
export function validateAttributes(
  attributes: Attributes,
  config: Values,
  diagnostics: Diagnostics,
  parent: Path = [],
): void {
  for (const [name, attribute] of Object.entries(attributes)) {
    const value = config[name] ?? null;
    const path = [...parent, name];
    try {
      if (value === null) {
        if (attribute.required) throw new Failure("This argument is required.", "Give it a value.");
      } else if (attribute.type === "object") {
        if (!isValues(value)) continue;
        const keys = Object.keys(attribute.attributes);
        const stray = Object.keys(value).find((key) => !keys.includes(key));
        if (stray !== undefined) throw new Failure(`It has no key "${stray}". Its keys are ${keys.join(", ")}.`);
        validateAttributes(attribute.attributes, value, diagnostics, path);
      } else if (isKnown(value)) {
        if (typeof value === "object" && Object.values(value).includes(null)) {
          throw new Failure("It holds a null.", "Remove that element.");
        }
        attribute.check?.(value as never);
      }
    } catch (error) {
      // The CLI prints the source of the attribute that a diagnostic points at, which for a key is the whole object.
      const object = attribute.type === "object" ? attribute.attributes : parent.length > 0 ? attributes : {};
      const mayShowSecret = failedWith(error, "private-key") || holdsSecret(object);
      diagnostics.fail(`Invalid ${path.join(".")}`, error, mayShowSecret ? undefined : path);
    }
  }
}

export function wholeNumber(min: number, max: number): (value: number) => void {
  return (value) => {
    if (!Number.isInteger(value) || value < min || value > max) {
      throw new Failure(`It must be a whole number from ${min} to ${max}, and is ${value}.`);
    }
  };
}

/** A name or an id, as services take them. */
export function plainText(maxLength: number): (value: string) => void {
  return (value) => {
    const length = [...value].length;
    if (length < 1 || length > maxLength) {
      throw new Failure(`It must have 1 to ${maxLength} characters, and has ${length}.`);
    }
    if (/\p{Cc}/u.test(value)) throw new Failure("It holds a control character, such as a line break.", "Remove it.");
    if (/^\s|\s$/.test(value)) throw new Failure("It begins or ends with white space.", "Remove that.");
  };
}

export function someWords(values: string[]): void {
  if (values.length === 0) throw new Failure("It is empty.", "Give at least one.");
  if (!values.every((value) => /^[\w:.-]+$/.test(value))) {
    throw new Failure("Each element must be one word, with no space or comma.");
  }
}
