terraform {
  required_providers {
    sealed   = { source = "terraform.local/local/sealed" }
  }
}
resource "sealed_tfe_team_token" "test" {
  team_id = "team-1ed70b4acc585f70"
  rotate_after_days = 3650
  vault_kv = {"path":"secret/stored/sealed_tfe_team_token"}
}
