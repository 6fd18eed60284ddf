// biome-ignore-start lint/style/noRestrictedImports: a saved plan is protobuf that holds msgpack.
import { BinaryReader, WireType } from "@bufbuild/protobuf/wire";
import { Decoder, ExtData } from "@msgpack/msgpack";
// biome-ignore-end lint/style/noRestrictedImports: a saved plan is protobuf that holds msgpack.
import { Failure } from "../../../core/failure.ts";
import { isObject, parseJson } from "../../../core/text.ts";
import { CURES } from "../cures.ts";
import {
  type Content,
  damaged,
  type Item,
  instanceAt,
  MAX_DEPTH,
  marksAt,
  otherItems,
  outputItem,
  tooDeep,
  unknownVersion,
  variableItem,
} from "../item.ts";
import { readSource } from "./source.ts";
import { backendItem, readState } from "./state.ts";

// The field numbers of planfile.proto, in which the two CLIs agree.
const PLAN = { version: 1, variables: 2, changes: 3, outputs: 4, backend: 13, drift: 18, deferred: 27 };
const RESOURCE = { deposed: 7, change: 9, private: 10, address: 13 };
const OUTPUT = { name: 1, change: 2, sensitive: 3 };
const CHANGE = { action: 1, values: 2, beforeSensitive: 3, afterSensitive: 4 };
const STEP = { attribute: 1, key: 2 };
const CREATE = 1;

/** The files of a saved plan: the changes, the state before and after the refresh, and the configuration. */
export function readSavedPlan(files: Map<string, Buffer>): Content {
  const states: Content[] = [];
  const sources: Item[][] = [];
  for (const [name, bytes] of files) {
    if (name === "tfstate" || name === "tfstate-prev") {
      const state = parseJson(bytes.toString());
      if (!isObject(state)) throw damaged();
      states.push(readState(state));
    } else if (name !== "tfplan") sources.push(readSource(name, bytes.toString()));
  }
  // Only the configuration says which variables are sensitive.
  const sensitive = new Set(sources.flat().flatMap(({ address, marks }) => (marks ? [address] : [])));
  try {
    const changes = planItems(new Message(files.get("tfplan")), sensitive);
    const items = [...changes, ...states.flatMap(({ items }) => items), ...sources.flat()];
    return { items, note: states[0]?.note, firstStep: CURES.plan };
  } catch (error) {
    throw error instanceof Failure ? error : damaged();
  }
}

function planItems(plan: Message, sensitive: Set<string>): Item[] {
  if (plan.number(PLAN.version) !== 3) throw unknownVersion("a plan", "3");
  const deferred = plan.messages(PLAN.deferred).map((change) => change.message(2));
  const backend = plan.message(PLAN.backend);
  return [
    ...[...plan.messages(PLAN.changes), ...plan.messages(PLAN.drift), ...deferred].flatMap(resourceItems),
    ...plan
      .messages(PLAN.outputs)
      .flatMap((output) =>
        sides(output.message(OUTPUT.change)).map(({ value, marks }) =>
          outputItem(output.text(OUTPUT.name), value, output.number(OUTPUT.sensitive) === 1 || marks),
        ),
      ),
    ...plan
      .messages(PLAN.variables)
      .map((entry) => variableItem(entry.text(1), dynamic(entry.message(2)), sensitive.has(`var.${entry.text(1)}`))),
    backendItem(backend.text(1), dynamic(backend.message(2))),
    ...otherItems({ tfplan: plan.textsExcept(PLAN) }),
  ];
}

function resourceItems(resource: Message): Item[] {
  const instance = instanceAt(resource.text(RESOURCE.address), resource.text(RESOURCE.deposed));
  const change = resource.message(RESOURCE.change);
  return [
    ...sides(change).map((side) => ({ ...instance, ...side })),
    ...resource.bytes(RESOURCE.private).map((bytes) => ({ ...instance, value: { private: bytes.toString() } })),
    // Such as the id that an import gives.
    { ...instance, value: { change: change.textsExcept(CHANGE) } },
  ];
}

/** A change holds the value before and the value after, or the one that its action needs. */
function sides(change: Message): Pick<Item, "value" | "marks">[] {
  const created = change.number(CHANGE.action) === CREATE;
  return change.messages(CHANGE.values).map((value, index) => {
    const paths = change.messages(created || index > 0 ? CHANGE.afterSensitive : CHANGE.beforeSensitive);
    const key = (step: Message): unknown => step.text(STEP.attribute) || dynamic(step.message(STEP.key));
    return { value: dynamic(value), marks: marksAt(paths.map((path) => path.messages(1).map(key))) };
  });
}

const msgpack = new Decoder();

function dynamic(value: Message): unknown {
  const [bytes] = value.bytes(1);
  return bytes && plain(msgpack.decode(bytes), 0);
}

/** Drops the unknown values, and the type that stands before a dynamic one. */
function plain(value: unknown, depth: number): unknown {
  if (depth > MAX_DEPTH) throw tooDeep();
  if (value instanceof ExtData) return null;
  if (Array.isArray(value)) {
    return value[0] instanceof Uint8Array ? plain(value[1], depth + 1) : value.map((part) => plain(part, depth + 1));
  }
  if (isObject(value)) for (const name in value) value[name] = plain(value[name], depth + 1);
  return value;
}

/** A protobuf message, read by field number. */
class Message {
  readonly #fields: { number: number; value: number | Buffer }[] = [];

  constructor(bytes: Uint8Array = new Uint8Array()) {
    const reader = new BinaryReader(bytes);
    while (reader.pos < reader.len) {
      const [number, wireType] = reader.tag();
      if (wireType === WireType.Varint) this.#fields.push({ number, value: reader.uint32() });
      else if (wireType === WireType.LengthDelimited) {
        const { buffer, byteOffset, length } = reader.bytes();
        this.#fields.push({ number, value: Buffer.from(buffer, byteOffset, length) });
      } else reader.skip(wireType);
    }
  }

  number(field: number): number {
    return Number(this.#fields.find(({ number }) => number === field)?.value ?? 0);
  }

  bytes(field: number): Buffer[] {
    return this.#fields.filter(({ number }) => number === field).map(({ value }) => value as Buffer);
  }

  text(field: number): string {
    return this.bytes(field)[0]?.toString() ?? "";
  }

  message(field: number): Message {
    return new Message(this.bytes(field)[0]);
  }

  messages(field: number): Message[] {
    return this.bytes(field).map((bytes) => new Message(bytes));
  }

  /** The other fields, as raw text. */
  textsExcept(known: Record<string, number>): string[] {
    const numbers = Object.values(known);
    return this.#fields.filter(({ number }) => !numbers.includes(number)).map(({ value }) => value.toString());
  }
}
