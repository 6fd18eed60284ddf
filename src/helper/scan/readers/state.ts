import { isObject } from "../../../core/text.ts";
import { CURES } from "../cures.ts";
import {
  type Content,
  type Item,
  instanceAt,
  list,
  marksAt,
  object,
  objects,
  otherItems,
  outputItem,
  unknownVersion,
} from "../item.ts";

const WITHOUT_SCHEMA_MARKS = /^(?:0|1\.[0-5])\./;

export function readState(state: Record<string, unknown>): Content {
  const { version, terraform_version, outputs, resources, ...others } = state;
  if (version !== 4) throw unknownVersion("state", "4");
  const items = [
    ...objects(resources).flatMap(resourceItems),
    ...Object.entries(object(outputs)).map(([name, output]) =>
      outputItem(name, object(output).value, object(output).sensitive),
    ),
    ...otherItems(others),
  ];
  if (!WITHOUT_SCHEMA_MARKS.test(String(terraform_version))) return { items };
  return { items, note: "This old Terraform records no marks from providers. Scan `terraform show -json` too." };
}

function resourceItems({ module, mode, type, name, instances }: Record<string, unknown>): Item[] {
  const resource = `${module ? `${module}.` : ""}${mode === "managed" ? "" : `${mode}.`}${type}.${name}`;
  const { cure } = instanceAt(resource, undefined);
  return objects(instances).flatMap((stored) => {
    const address = stored.index_key === undefined ? resource : `${resource}[${JSON.stringify(stored.index_key)}]`;
    const instance = stored.deposed ? instanceAt(address, stored.deposed) : { address, type: String(type), cure };
    const value = stored.attributes ?? stored.attributes_flat;
    const paths = list(stored.sensitive_attributes).map((path) => objects(path).map(stepKey));
    const items: Item[] = [
      { address: instance.address, type: instance.type, cure: instance.cure, value, marks: marksAt(paths) },
    ];
    if (stored.identity) items.push({ ...instance, value: { identity: stored.identity } });
    if (stored.private) {
      items.push({ ...instance, value: { private: Buffer.from(String(stored.private), "base64").toString() } });
    }
    return items;
  });
}

/** An index is stored with its type, and an attribute's name as it is. */
function stepKey({ value }: Record<string, unknown>): unknown {
  return isObject(value) ? value.value : value;
}

/** `.terraform/terraform.tfstate`, which has the outline of state of version 3. */
export function readBackendSettings({ version, modules, backend, ...others }: Record<string, unknown>): Content {
  const holdsState = objects(modules).some(
    ({ resources, outputs }) => Object.keys({ ...object(resources), ...object(outputs) }).length > 0,
  );
  if (holdsState) throw unknownVersion("state", "4");
  const { type, config } = object(backend);
  const items = [backendItem(type, config), ...otherItems(others)];
  if (type === undefined || type === "local") return { items };
  return { items, note: "The state itself is in a backend. Pipe `tofu state pull` into `scan -`." };
}

export function backendItem(type: unknown, config: unknown): Item {
  return { address: `backend.${type}`, value: config, cure: CURES.backend };
}
