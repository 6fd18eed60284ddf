variable "project" {
  type = string
}

resource "sealed_gitlab_access_token" "deploy" {
  project         = var.project
  name            = "deploy"
  scopes          = ["read_repository"]
  access_level    = "reporter"
  expires_in_days = 90
  vault_kv        = { path = "secret/gitlab/deploy" }
}
