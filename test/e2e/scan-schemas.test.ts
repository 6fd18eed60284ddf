import { beforeAll, expect, test } from "vitest";
import { scan } from "../../src/helper/scan/scan.ts";
import { Home } from "../support/home.ts";
import { plant } from "../support/scan.ts";

const VENDORS = ["aws", "azuread", "gitlab", "google", "random", "tls", "vault"];

/** Marked attributes that are no credential: certificates, names, ids and digests. */
const PUBLIC =
  /cert|(?:^|_)(?:ids?|user_?name|names|principal|time|banner|fingerprint|sha256|accessor|common_name)$|public_key|site_key|^(?:ca|base64)_pem$|^(?:verification_code|secret_manager_stored_client_key)$/;

/** Marked attributes that hold a user's own text or map, which is judged by what is in it. */
const FREE_FORM =
  /_(?:options|properties|variables|context|parameters_map|authenticated_data)$|^(?:content|data|env|headers|input|input_schema|notes|payload|schema|text|url|(?:rendered_)?parameter_data)$/;

/** Each string that a block can hold, with 0 for a list's index and "entry" for a map's key. */
function* stringsIn({ attributes = {}, block_types = {} }, path = [], marked = false) {
  function* ofType(type, path, marked) {
    if (type === "string") yield { path, marked };
    else if (type[0] === "object") {
      for (const [name, inner] of Object.entries(type[1])) yield* ofType(inner, [...path, name], marked);
    } else if (Array.isArray(type)) yield* ofType(type[1], [...path, type[0] === "map" ? "entry" : 0], marked);
  }
  for (const [name, { type, nested_type, sensitive = marked, write_only }] of Object.entries(attributes)) {
    if (nested_type) yield* stringsIn(nested_type, [...path, name, 0], sensitive);
    else if (!write_only) yield* ofType(type, [...path, name], sensitive);
  }
  for (const [name, { block }] of Object.entries(block_types)) yield* stringsIn(block, [...path, name, 0], marked);
}

let attributes;

/** Gives every attribute a random value and no mark, as in the state of Terraform 1.5. */
beforeAll(async () => {
  const home = await new Home().withVendors(...VENDORS);
  const providers = VENDORS.map((name) => `provider "${name}" {}`).join("\n");
  const module = await home.module("tofu", providers, { trace: false });
  const { provider_schemas } = JSON.parse((await module.must("providers", "schema", "-json")).stdout);
  attributes = Object.values(provider_schemas)
    .flatMap((provider) => [provider.resource_schemas, provider.data_source_schemas ?? {}].flatMap(Object.entries))
    .flatMap(([type, { block }]) => [...stringsIn(block)].map((attribute) => ({ type, ...attribute })));
  const items = attributes.map(({ type, path }, index) => ({
    address: `a[${index}]`,
    type,
    value: path.reduceRight((inner, key) => (key === 0 ? [inner] : { [key]: inner }), plant().replace(/[_-]/g, "A")),
  }));
  const { findings } = await scan([{ file: "schemas", read: async () => ({ items }) }]);
  for (const { address } of findings) attributes[address.slice(2, -1)].found = true;
});

test("without marks, every credential that a schema marks is found by its name or type", () => {
  const marked = attributes.filter(({ marked }) => marked);
  const missed = marked
    .filter(({ found }) => !found)
    .map(({ type, path }) => ({ type, name: path.findLast((key) => key !== 0 && key !== "entry") }))
    .filter(({ name }) => !PUBLIC.test(name) && !FREE_FORM.test(name));
  expect(missed.map(({ type, name }) => `${type}.${name}`)).toEqual([
    // Public keys and certificates.
    "azuread_application_certificate.value",
    "azuread_service_principal_certificate.value",
    "azuread_service_principal_token_signing_certificate.value",
    "google_network_services_edge_cache_keyset.value",
  ]);
  expect(marked, "marked attributes").toHaveLength(664);
  expect(marked.filter(({ found }) => found).length, "of which are found").toBe(532);
});

test("few attributes that no schema marks are found, among them the secrets that vendors forgot to mark", () => {
  const found = attributes.filter(({ marked, found }) => found && !marked);
  expect(found.map(({ type, path }) => `${type}.${path.join(".")}`)).toEqual(
    expect.arrayContaining([
      "aws_iam_virtual_mfa_device.base_32_string_seed",
      "aws_lightsail_bucket_access_key.secret_access_key",
      "aws_ssm_activation.activation_code",
      "gitlab_cluster_agent_token.token",
      "google_redis_instance.auth_string",
    ]),
  );
  expect(attributes, "attributes").toHaveLength(152_791);
  expect(found.length, "found although unmarked").toBe(237);
});
