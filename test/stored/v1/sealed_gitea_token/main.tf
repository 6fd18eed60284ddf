terraform {
  required_providers {
    sealed = { source = "terraform.local/local/sealed" }
  }
}
resource "sealed_gitea_token" "test" {
  username = "user56908bdc"
  name     = "ci"
  scopes   = ["read:user"]
  vault_kv = { "path" : "secret/stored/gitea" }

}

