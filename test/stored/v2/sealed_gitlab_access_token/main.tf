terraform {
  required_providers {
    sealed   = { source = "terraform.local/local/sealed" }
  }
}
resource "sealed_gitlab_access_token" "test" {
  project = "acme/app-1"
  name = "ci"
  scopes = ["read_api"]
  access_level = "reporter"
  rotate_after_days = 3650
  vault_kv = {"path":"secret/stored/sealed_gitlab_access_token"}
}
