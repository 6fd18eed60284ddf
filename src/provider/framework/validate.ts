import { Failure, failedWith } from "../../core/failure.ts";
import { convert } from "./convert.ts";
import type { Diagnostics } from "./diagnostics.ts";
import { type Attribute, type Attributes, holdsSecret, typeOf } from "./schema.ts";
import { isKnown, isValues, unwrap, type Value, type Values } from "./values.ts";

/** Checks what is known. The CLI validates again at plan and at apply, as more becomes known. */
export function validateAttributes(attributes: Attributes, config: Values, diagnostics: Diagnostics): void {
  for (const [name, attribute] of Object.entries(attributes)) {
    if (attribute.computed) continue;
    validateAttribute(attribute, config[name] ?? null, name, (path, error) => {
      // The CLI prints the source of the attribute that a diagnostic points at.
      const mayShowSecret = failedWith(error, "private-key") || holdsSecret(attribute);
      diagnostics.fail(`Invalid ${path}`, error, mayShowSecret ? undefined : name);
    });
  }
}

export function refuseWriteOnly(attributes: Attributes, config: Values): void {
  const name = Object.keys(attributes).find((key) => attributes[key]?.writeOnly && unwrap(config[key]) !== null);
  if (name)
    throw new Failure(
      `${name} is write-only, which this CLI cannot handle.`,
      "Use OpenTofu or Terraform 1.11 or later.",
    );
}

type Report = (path: string, error: unknown) => void;

function validateAttribute(attribute: Attribute, given: Value, path: string, report: Report): void {
  try {
    const value = attribute.type === "object" ? convert(given, typeOf(attribute), path) : given;
    if (value === null) {
      if (attribute.required) throw new Failure("This argument is required.", "Give it a value.");
    } else if (attribute.type === "object") {
      if (!isValues(value)) return;
      for (const [key, inner] of Object.entries(attribute.attributes)) {
        validateAttribute(inner, value[key] ?? null, `${path}.${key}`, report);
      }
    } else if (attribute.type !== "dynamic" && isKnown(value)) {
      if (typeof value === "object" && Object.values(value).includes(null)) {
        throw new Failure("It holds a null.", "Remove that element.");
      }
      attribute.check?.(value as never);
    }
  } catch (error) {
    report(path, error);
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
