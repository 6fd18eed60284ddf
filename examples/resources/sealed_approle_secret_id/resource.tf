variable "role_name" {
  type = string
}

resource "sealed_approle_secret_id" "app" {
  role_name  = var.role_name
  ttl        = "720h"
  metadata   = { service = "billing" }
  public_key = file("${path.module}/recipient.pub.pem")
  vault_wrap = { ttl = "1h" }
}
