variable "directory_id" {
  type = string
}

resource "keenauth_directory_token" "okta" {
  directory_id    = var.directory_id
  label           = "Okta"
  expires_in_days = 180
  public_key      = file("${path.module}/recipient.pub.pem")

  lifecycle {
    create_before_destroy = true
  }
}
