# A token passes from KV to another resource's write-only argument, and state holds it on neither side.
# Needs OpenTofu or Terraform 1.11.

terraform {
  required_providers {
    sealed = { source = "terraform.local/local/sealed" }
    vault  = { source = "hashicorp/vault", version = "~> 5.0" }
  }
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

# Any write-only argument will do. This one builds an application's settings.
resource "vault_kv_secret_v2" "settings" {
  mount                = "secret"
  name                 = "apps/billing"
  data_json_wo         = jsonencode({ VAULT_SECRET_ID = ephemeral.vault_kv_secret_v2.app.data.secret_id })
  data_json_wo_version = sealed_approle_secret_id.app.serial
}
