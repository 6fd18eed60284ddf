# Unattended rotation. Apply on a schedule: in the token's last 30 days, the apply writes a new one
# to KV and then revokes the old one. The reader must fetch the token on each use.

terraform {
  required_providers {
    keenauth = { source = "terraform.local/local/keenauth" }
  }
}

resource "keenauth_directory" "acme" {
  name = "Acme"
}

resource "keenauth_directory_token" "sync" {
  directory_id       = keenauth_directory.acme.id
  label              = "User sync"
  expires_in_days    = 90
  rotate_before_days = 30
  vault_kv           = { path = "secret/scim/acme" }

  lifecycle {
    create_before_destroy = true
  }
}
