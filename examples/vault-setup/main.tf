# Vault's side, for its operator: a mount, a folder for each person, one for the team, and a read-only login for CI.
# Give people the policy terraform-person, through their group or login method.
# Give terraform-team-sink to the run whose vault_kv paths lie in the team's folder.

terraform {
  required_providers {
    vault = { source = "hashicorp/vault", version = "~> 5.0" }
  }
}

variable "repository" {
  description = "The GitHub repository whose workflows may read the CI folder, as OWNER/NAME."
  type        = string
}

variable "jwt_public_keys" {
  description = "Keys that sign the JWTs, for a Vault that cannot reach GitHub to discover them."
  type        = list(string)
  default     = null
}

locals {
  issuer = "https://token.actions.githubusercontent.com"
  person = "people/{{identity.entity.id}}"
}

resource "vault_mount" "tokens" {
  path    = "terraform"
  type    = "kv"
  options = { version = "2" }
}

# A replaced token does not stay readable as an older version.
resource "vault_kv_secret_backend_v2" "tokens" {
  mount        = vault_mount.tokens.path
  max_versions = 1
}

resource "vault_policy" "person" {
  name   = "terraform-person"
  policy = <<-EOT
    path "${vault_mount.tokens.path}/data/${local.person}/+" { capabilities = ["create", "read", "update"] }
    path "${vault_mount.tokens.path}/metadata/${local.person}/+" { capabilities = ["read", "delete"] }
    path "${vault_mount.tokens.path}/metadata/${local.person}" { capabilities = ["list"] }

    path "${vault_mount.tokens.path}/data/team/+" { capabilities = ["read"] }
    path "${vault_mount.tokens.path}/metadata/team/+" { capabilities = ["read"] }
    path "${vault_mount.tokens.path}/metadata/team" { capabilities = ["list"] }
  EOT
}

# A provider can put tokens into the team's folder, and cannot read them back.
resource "vault_policy" "team_sink" {
  name   = "terraform-team-sink"
  policy = <<-EOT
    path "${vault_mount.tokens.path}/data/team/+" { capabilities = ["update"] }
    path "${vault_mount.tokens.path}/metadata/team/+" { capabilities = ["create", "read", "update"] }
    path "${vault_mount.tokens.path}/destroy/team/+" { capabilities = ["update"] }
  EOT
}

resource "vault_policy" "ci" {
  name   = "terraform-ci"
  policy = <<-EOT
    path "${vault_mount.tokens.path}/data/ci/+" { capabilities = ["read"] }
    path "${vault_mount.tokens.path}/metadata/ci/+" { capabilities = ["read"] }
    path "${vault_mount.tokens.path}/metadata/ci" { capabilities = ["list"] }
  EOT
}

resource "vault_jwt_auth_backend" "github" {
  path                   = "github-actions"
  bound_issuer           = local.issuer
  oidc_discovery_url     = var.jwt_public_keys == null ? local.issuer : null
  jwt_validation_pubkeys = var.jwt_public_keys == null ? null : [for key in var.jwt_public_keys : trimspace(key)]
}

resource "vault_jwt_auth_backend_role" "ci" {
  backend         = vault_jwt_auth_backend.github.path
  role_name       = "terraform-ci"
  role_type       = "jwt"
  user_claim      = "repository"
  bound_audiences = ["vault"]
  bound_claims    = { repository = var.repository }
  token_policies  = [vault_policy.ci.name]
  token_ttl       = 300
}

output "person_flags" {
  value = "--vault-path=${vault_mount.tokens.path}/${local.person}"
}

output "team_flags" {
  description = "For people, beside person_flags."
  value       = "--shared-paths=${vault_mount.tokens.path}/team"
}

output "ci_flags" {
  value = "--vault-path=${vault_mount.tokens.path}/ci --auth=jwt --auth-mount=${vault_jwt_auth_backend.github.path} --role=${vault_jwt_auth_backend_role.ci.role_name}"
}
