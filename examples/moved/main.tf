# Adopts a password that is in state today. The same value goes into KV and leaves state. Before, this was:
#
#   resource "random_password" "app" {
#     length = 32
#   }

terraform {
  required_providers {
    sealed = { source = "terraform.local/local/sealed" }
    random = { source = "hashicorp/random" }
  }
}

moved {
  from = random_password.app
  to   = sealed_resource.app
}

resource "sealed_resource" "app" {
  type      = "random_password"
  arguments = { length = 32 }
  fields    = { password = "result" }
  vault_kv  = { path = "secret/apps/app", owner = "app" }
}
