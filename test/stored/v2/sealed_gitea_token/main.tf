terraform {
  required_providers {
    sealed   = { source = "terraform.local/local/sealed" }
  }
}
resource "sealed_gitea_token" "test" {
  username = "user221105b0"
  name = "ci"
  scopes = ["read:user"]
  rotate_after_days = 3650
  vault_kv = {"path":"secret/stored/sealed_gitea_token"}
}
