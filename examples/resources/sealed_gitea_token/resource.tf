variable "username" {
  type = string
}

resource "sealed_gitea_token" "mirror" {
  username = var.username
  name     = "mirror"
  scopes   = ["read:repository", "read:user"]
  vault_kv = { path = "secret/gitea/mirror" }
}
