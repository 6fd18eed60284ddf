# A configuration that holds no secret, but many names and values that resemble one.
variable "http_tokens" { default = "required" }
variable "password" {
  description = "The password, as in postgres://user:password@host/db."
  sensitive   = true
  default     = null
}
variable "db_secret" { default = "production/db/password" }

locals {
  apps = toset([for number in range(16) : "app-${number}"])
  tags = { Environment = "production", Secret = "false", Owner = "platform@example.com" }
}

resource "random_uuid" "a" { count = 80 }
resource "random_pet" "a" { count = 20 }
resource "random_id" "a" {
  count       = 60
  byte_length = 32
}
resource "random_string" "a" {
  count  = 60
  length = 40
}
resource "random_integer" "a" {
  min  = 1
  max  = 9
  seed = "a1b2c3d4e5"
}
data "tls_certificate" "a" { content = file("cert.pem") }

resource "aws_kms_key" "a" {}
resource "aws_vpc" "a" { cidr_block = "10.0.0.0/16" }
resource "aws_security_group" "a" {
  name   = "SG.production.webservers"
  vpc_id = aws_vpc.a.id
}
resource "aws_secretsmanager_secret" "a" {
  for_each   = local.apps
  name       = "${each.key}/password"
  kms_key_id = aws_kms_key.a.arn
  tags       = local.tags
}
data "aws_iam_policy_document" "a" {
  for_each = local.apps
  statement {
    actions   = ["secretsmanager:GetSecretValue", "sts:GetSessionToken", "iam:ChangePassword"]
    resources = [aws_secretsmanager_secret.a[each.key].arn]
    condition {
      test     = "StringEquals"
      variable = "token.actions.githubusercontent.com:aud"
      values   = ["sts.amazonaws.com"]
    }
  }
}
resource "aws_iam_policy" "a" {
  for_each = local.apps
  policy   = data.aws_iam_policy_document.a[each.key].json
}
resource "aws_ecs_task_definition" "a" {
  for_each = local.apps
  family   = each.key
  container_definitions = jsonencode([{
    name    = each.key
    image   = "registry.example.com:5000/app@sha256:${sha256(each.key)}"
    memory  = 64
    secrets = [{ name = "DB_PASSWORD", valueFrom = aws_secretsmanager_secret.a[each.key].arn }]
    environment = [
      { name = "DB_SECRET", value = var.db_secret },
      { name = "API_TOKEN", value = aws_secretsmanager_secret.a[each.key].arn },
      { name = "TOKEN_URL", value = "https://login.example.com:8443/token?user=ann@example.com" },
      { name = "GOOGLE_APPLICATION_CREDENTIALS", value = "/etc/google/key.json" },
    ]
  }])
}
resource "aws_launch_template" "a" {
  metadata_options { http_tokens = var.http_tokens }
  user_data = base64gzip(<<-SCRIPT
    #!/bin/sh
    TOKEN=$(cat /run/secrets/token)
    export DB_PASSWORD="$DATABASE_PASSWORD" API_KEY=$${API_KEY_FROM_FILE}
    curl -H "Authorization: Bearer $TOKEN" "https://ann:$${PASSWORD}@example.com/app"
  SCRIPT
  )
}
resource "aws_efs_file_system" "a" { creation_token = "shared-files-2027" }
resource "aws_ses_domain_identity" "a" { domain = "example.com" }
resource "aws_wafv2_ip_set" "a" {
  name               = "offices"
  scope              = "REGIONAL"
  ip_address_version = "IPV4"
}
resource "aws_cognito_user_pool" "a" {
  name = "people"
  password_policy { minimum_length = 12 }
}
resource "aws_cognito_user_pool_client" "a" {
  name         = "web"
  user_pool_id = aws_cognito_user_pool.a.id
  token_validity_units {
    access_token  = "minutes"
    refresh_token = "days"
  }
  access_token_validity = 10
}

resource "vault_mount" "a" {
  path = "secret-${random_pet.a[0].id}"
  type = "kv-v2"
}
resource "vault_auth_backend" "a" {
  path = random_pet.a[1].id
  type = "approle"
}
resource "vault_policy" "a" {
  for_each = local.apps
  name     = each.key
  policy   = "path \"secret/data/${each.key}/token\" { capabilities = [\"read\"] }"
}
resource "vault_approle_auth_backend_role" "a" {
  for_each       = local.apps
  backend        = vault_auth_backend.a.path
  role_name      = each.key
  token_policies = [vault_policy.a[each.key].name]
}
resource "terraform_data" "a" {
  for_each = local.apps
  input = {
    "method.response.header.Access-Control-Allow-Credentials" = "'true'"
    "integration.request.header.Authorization"                = "method.request.header.Authorization"
    password                                                  = var.password
    token                                                     = sensitive("")
    encryption_key                                            = aws_kms_key.a.key_id
    certificate                                               = base64encode(file("cert.pem"))
  }
}

output "secret_arns" { value = values(aws_secretsmanager_secret.a)[*].arn }
output "empty" {
  value     = { list = [], json = jsonencode({}) }
  sensitive = true
}
