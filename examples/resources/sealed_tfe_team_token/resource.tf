variable "team_id" {
  type = string
}

resource "sealed_tfe_team_token" "ci" {
  team_id            = var.team_id
  description        = "CI"
  expires_in_days    = 90
  rotate_before_days = 30
  vault_kv           = { path = "secret/tfe/ci" }

  lifecycle {
    create_before_destroy = true
  }
}
