# A secret id goes from KV into a resource whose vendor offers no write-only argument, and state holds it on neither
# side. Needs OpenTofu or Terraform 1.11.

terraform {
  required_providers {
    sealed = { source = "terraform.local/local/sealed" }
    vault  = { source = "hashicorp/vault", version = "~> 5.0" }
  }
}

provider "sealed" {
  providers = { vault = {} }
}

variable "role_name" {
  type = string
}

resource "sealed_approle_secret_id" "app" {
  role_name = var.role_name
  vault_kv  = { path = "secret/minted/app", field = "secret_id" }

  lifecycle {
    create_before_destroy = true
  }
}

ephemeral "vault_kv_secret_v2" "app" {
  mount = "secret"
  name  = "minted/app"
  # Unknown until the token exists, so the read waits for it.
  version = sealed_approle_secret_id.app.vault_kv_version
}

# Any resource will do. On its own, vault_generic_secret would keep data_json in state.
resource "sealed_resource" "settings" {
  type      = "vault_generic_secret"
  arguments = { path = "secret/apps/billing" }
  arguments_wo = {
    data_json = jsonencode({ VAULT_SECRET_ID = ephemeral.vault_kv_secret_v2.app.data.secret_id })
  }
  arguments_wo_version = sealed_approle_secret_id.app.serial
}
