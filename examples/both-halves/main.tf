# A team token goes from the service into KV, and the credentials helper serves it from there.
# No person or file sees it. On the machines that run init:
#   terraform-credentials-vault install --vault-path=secret/tf/ci

terraform {
  required_providers {
    sealed = { source = "terraform.local/local/sealed" }
  }
}

variable "team_id" {
  type = string
}

variable "hostname" {
  type    = string
  default = "app.terraform.io"
}

resource "sealed_tfe_team_token" "registry" {
  team_id            = var.team_id
  description        = "Private registry"
  expires_in_days    = 30
  rotate_before_days = 10
  vault_kv           = { path = "secret/tf/ci/${var.hostname}" }

  lifecycle {
    create_before_destroy = true
  }
}
