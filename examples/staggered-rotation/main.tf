# Two tokens that rotate every 60 days, 30 days apart, for readers that cache. A reader takes the one
# that expires last, which then stays valid for about 30 days or more.
#
# Apply once with -var first_run=true, which sets them apart, and from then on without it.

terraform {
  required_providers {
    sealed = { source = "terraform.local/local/sealed" }
  }
}

variable "team_id" {
  type = string
}

variable "first_run" {
  type    = bool
  default = false
}

resource "sealed_tfe_team_token" "ci" {
  for_each = toset(["a", "b"])

  team_id            = var.team_id
  description        = "CI ${each.key}"
  expires_in_days    = var.first_run && each.key == "a" ? 40 : 70
  rotate_before_days = 10
  vault_kv           = { path = "secret/ci/tfe-${each.key}" }

  # The short first life is not undone early. Its successor gets the full one.
  lifecycle {
    create_before_destroy = true
    ignore_changes        = [expires_in_days]
  }
}

output "longest_lived_path" {
  value = sealed_tfe_team_token.ci[
    timecmp(sealed_tfe_team_token.ci["a"].expires_at, sealed_tfe_team_token.ci["b"].expires_at) > 0 ? "a" : "b"
  ].vault_kv.path
}
