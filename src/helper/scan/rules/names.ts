/** Rules that judge a value by its attribute's name and its resource's type. docs/scan.md says how they were checked. */

/** A list with white space between its entries, as the alternatives of a regular expression. */
const words = (text: string): string => text.trim().split(/\s+/).join("|");

const SECRET_NAME = new RegExp(
  `(?:(?:password|passwd|passphrase|bindpass|apikey)s?|(?:^|_)(?:${words(`
    pass pwd pw psk secret token jwt credentials? plaintext authorization auth_string activation_code
    authorization_code string_seed pem_bundle pem_json service_account_json key_material
    (?:${words(`private secret api access account shared preshared auth license mac tls tls_certificate client raw
      integration application customer rsa_encrypted token fernet`)})_key`)}))` +
    `(?:_(?:${words("v\\d base64 b64 value string json pem pem_pkcs8 openssh data binary map")}))?$`,
);

/** Names that as often refer to a key as hold one, so the value must look like key material. */
const KEY_NAME = /(?:^|_)(?:primary|secondary|master|encryption|signing|service|routing|app)_key(?:_raw|_rsa)?$/;
const KEY_MATERIAL = /^(?=.*\d)[A-Za-z0-9+/]{20,}={0,2}$/;

const PUBLIC_DESPITE_NAME = new RegExp(
  `^(?:encrypted_|hashed_|secret_version_for_|secret_manager_stored_)|(?:^|_)(?:${words(`
    lock update version creation change verification continuation next page idempotency event_source`)})_token$`,
);

/** Attributes with a secret's name that hold none, as `TYPE.PATH` without indexes. */
const PUBLIC_ATTRIBUTE = new RegExp(
  `^(?:${words(String.raw`
    (?:sealed|keenauth)_\w+\.(?:secrets|fields|vault_kv\.field|private)\b
    aws_\w+\.client_token$
    aws_\w+\.password_data$
    vault_\w+\.identity_token_key$
    google_integration_connectors_connection\.auth_config\.auth_key$
    google_iap_settings\..*\.output_credentials$
    aws_(?:api_gateway_method|redshift_idc_application)\.(?:.*\.)?authorization$
    aws_cognito_\w+\.token_validity_units\.
    aws_grafana_license_association\.grafana_token$
    google_\w+\.(?:.*\.)?(?:secret_key_ref|secret_ref|secret|secret_environment_variables|secret_volumes)\.secret$
    google_secret_manager_\w+\.secret$
    google_compute_public_advertised_prefix\.shared_secret$
    (?:google_site_verification_token|vault_pki_external_ca_secret_backend_order_challenge)\.token$`)})`,
);

/** Values that stand for a secret: a setting, a placeholder or a template. */
const PLACEHOLDER = new RegExp(
  `^'?(?:${words(String.raw`true false none null enabled disabled required optional read write string test testing
    example (?:mock|fake|dummy)[a-z_-]* \W?redacted\W? \*+ x+ <[\w\s-]+> \$\([\w\s./-]+\)`)})'?$`,
  "i",
);

/** Values that say where a secret is: a variable, a path, a URL or a cloud's own name for it. */
const REFERENCE = new RegExp(
  words(String.raw`
    \$\{[\w.:/-]+\} \{\{\s?[\w.][\w\s.:/-]{3,}\}\} ^\$[A-Z]+(?:_[A-Z]+)+$ ^\$?(?:method|request|context|stageVariables)\.
    ^(?:arn:aws|projects/|alias/|@Microsoft\.KeyVault) ^A[KS]IA[A-Z0-9]{16}$ ^(?:https?|gs|s3)://[^?@]*$
    ^[~a-z0-9_.-]*(?:/[a-z0-9_.-]+)+$ ^/(?:etc|var|run|home|opt|tmp|Users)/ ^[\w~:./\\-]+\.(?:json|pem|key)$`),
);

export function isStandIn(value: string): boolean {
  return value.length < 4 || (value.length < 1024 && (PLACEHOLDER.test(value) || REFERENCE.test(value)));
}

type NameKind = "secret" | "key" | "identifier" | "other";

/** Names whose values are public even inside a secret, such as the host in a database's login. */
const IDENTIFIER_NAME = new RegExp(
  `(?:^|_)(?:${words(`id arn name dbname identifier host hostname address endpoint region user username database engine
    bucket type version public_key cert certificate ca_pem`)})s?(?:_pem)?$`,
);

const kinds = new Map<string, NameKind>();

function kindOf(name: string): NameKind {
  return kinds.get(name) ?? kinds.getOrInsert(name, classify(name));
}

function classify(name: string): NameKind {
  const snake = name
    .slice(-100)
    .replace(/(?<=[a-z0-9])(?=[A-Z])|[^A-Za-z0-9]+/g, "_")
    .toLowerCase();
  if (PUBLIC_DESPITE_NAME.test(snake)) return "other";
  if (SECRET_NAME.test(snake)) return "secret";
  if (KEY_NAME.test(snake)) return "key";
  return IDENTIFIER_NAME.test(snake) ? "identifier" : "other";
}

/** `dbPassword`, `DB_PASSWORD` and `db-password` are one name. */
export function isNamedLikeSecret(name: string, value: string): boolean {
  const kind = kindOf(name);
  return kind === "key" ? KEY_MATERIAL.test(value) : kind === "secret" && !isStandIn(value);
}

export const isIdentifierName = (name: string): boolean => kindOf(name) === "identifier";

export const isPublicAttribute = (typeAndPath: string): boolean => PUBLIC_ATTRIBUTE.test(typeAndPath);

/** The name by which a member is judged. In a pair such as `{name = "DB_PASSWORD", value = …}`, it is the given one. */
export function nameOf(parent: Record<string, unknown>, key: string): string {
  if (key !== "value" && key !== "Value") return key;
  const given = parent.name ?? parent.Name ?? parent.key ?? parent.Key;
  return typeof given === "string" ? given : key;
}

/** Secrets whose names do not give them away, by type. A nested attribute follows its block's name. */
const SECRETS_BY_TYPE: Record<string, string> = {
  aws_api_gateway_api_key: "value",
  aws_appflow_connector_profile: "custom.credentials_map",
  aws_appsync_api_key: "key",
  aws_cloudwatch_event_connection: "api_key.value body.value header.value query_string.value",
  aws_dms_certificate: "certificate_wallet",
  aws_dms_endpoint: "oracle_settings.security_db_encryption",
  aws_glue_connection: "authentication_configuration.custom_authentication_credentials",
  aws_grafana_workspace_api_key: "key",
  aws_grafana_workspace_service_account_token: "key",
  aws_iam_virtual_mfa_device: "qr_code_png",
  aws_kms_secrets: "plaintext",
  aws_pinpoint_gcm_channel: "service_json",
  aws_ssm_parameter: "value",
  aws_ssm_parameters_by_path: "values",
  aws_transfer_host_key: "host_key_body",
  aws_transfer_server: "host_key",
  aws_vpn_connection: "customer_gateway_configuration",
  azuread_application: "password.value",
  azuread_application_password: "value",
  azuread_service_principal_password: "value",
  azuread_synchronization_secret: "credential.value",
  azurerm_key_vault_secret: "value",
  gitlab_group_variable: "value",
  gitlab_instance_variable: "value",
  gitlab_project_variable: "value",
  google_apigee_keystores_aliases_key_cert_file: "key",
  google_apikeys_key: "key_string",
  google_composer_user_workloads_secret: "data",
  google_compute_backend_bucket_signed_url_key: "key_value",
  google_compute_backend_service_signed_url_key: "key_value",
  google_compute_router_peer: "md5_authentication_key.key",
  google_data_loss_prevention_deidentify_template: "unwrapped.key",
  google_iam_workforce_pool_provider: "value.plain_text",
  google_secure_source_manager_hook: "sensitive_query_string",
  google_storage_object_signed_url: "signed_url",
  kubernetes_secret: "data binary_data",
  kubernetes_secret_v1: "data binary_data",
  local_sensitive_file: "content content_base64",
  random_bytes: "base64 hex",
  random_password: "result bcrypt_hash",
  vault_approle_auth_backend_login: "secret_id",
  vault_approle_auth_backend_role_secret_id: "secret_id",
  vault_generic_endpoint: "data_json",
  vault_generic_secret: "data data_json",
  vault_kv_secret: "data data_json",
  vault_kv_secret_v2: "data data_json",
  vault_managed_keys: "pkcs.pin",
  vault_nomad_access_token: "secret_id",
  vault_pki_secret_backend_acme_eab: "key",
};

const secretsByType = new Map(Object.entries(SECRETS_BY_TYPE).map(([type, names]) => [type, names.split(" ")]));

export function secretAttributesOf(type: string, attributes: Record<string, unknown>): string[] | undefined {
  // SSM parameters and GitLab variables hold plain settings too, and say which.
  if (type === "aws_ssm_parameter" && /^String/.test(String(attributes.type))) return undefined;
  return attributes.masked === false ? undefined : secretsByType.get(type);
}
