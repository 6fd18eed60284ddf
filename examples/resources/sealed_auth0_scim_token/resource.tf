variable "connection_id" {
  type = string
}

resource "sealed_auth0_scim_token" "entra" {
  connection_id   = var.connection_id
  scopes          = ["get:users", "post:users", "patch:users"]
  expires_in_days = 180
  public_key      = file("${path.module}/recipient.pub.pem")
}
