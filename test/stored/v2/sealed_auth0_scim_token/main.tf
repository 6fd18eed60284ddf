terraform {
  required_providers {
    sealed   = { source = "terraform.local/local/sealed" }
  }
}
resource "sealed_auth0_scim_token" "test" {
  connection_id = "con_69d2329f69590747"
  rotate_after_days = 3650
  vault_kv = {"path":"secret/stored/sealed_auth0_scim_token"}
}
