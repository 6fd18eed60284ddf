# A password is made, goes into KV, and is set on a database through the vendor's own write-only argument.
# Needs OpenTofu or Terraform 1.11.

terraform {
  required_providers {
    sealed = { source = "terraform.local/local/sealed" }
    aws    = { source = "hashicorp/aws" }
    random = { source = "hashicorp/random" }
    vault  = { source = "hashicorp/vault", version = "~> 5.0" }
  }
}

provider "aws" {
  region = "eu-west-1"
}

resource "sealed_resource" "password" {
  type      = "random_password"
  arguments = { length = 32, special = false }
  fields    = { password = "result" }
  vault_kv  = { path = "secret/databases/orders", owner = "orders-db", extra = { username = "orders" } }

  lifecycle {
    create_before_destroy = true
  }
}

ephemeral "vault_kv_secret_v2" "password" {
  mount = "secret"
  name  = "databases/orders"
  # Unknown until the password exists, so the read waits for it.
  version = sealed_resource.password.vault_kv_version
}

resource "aws_rds_cluster" "orders" {
  cluster_identifier         = "orders"
  engine                     = "aurora-postgresql"
  master_username            = "orders"
  master_password_wo         = ephemeral.vault_kv_secret_v2.password.data.password
  master_password_wo_version = sealed_resource.password.serial
}
