provider "aws" {
  region = "eu-west-1"
}

provider "sealed" {
  providers = { aws = { region = "eu-west-1" } }
}

resource "aws_iam_user" "ci" {
  name = "ci"
}

resource "sealed_resource" "ci" {
  type              = "aws_iam_access_key"
  arguments         = { user = aws_iam_user.ci.name }
  fields            = { AWS_ACCESS_KEY_ID = "id", AWS_SECRET_ACCESS_KEY = "secret" }
  vault_kv          = { path = "secret/apps/ci", owner = "production-ci" }
  rotate_after_days = 90

  lifecycle {
    create_before_destroy = true
  }
}
