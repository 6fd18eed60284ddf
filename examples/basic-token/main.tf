# A SCIM token that state holds only as RSA ciphertext.
#
# Make the key pair once, and keep its private half away from the configuration:
#   openssl genpkey -algorithm RSA -pkeyopt rsa_keygen_bits:3072 -out scim-token-key.pem
#   openssl pkey -in scim-token-key.pem -pubout -out scim-token-key.pub.pem
# After apply:
#   tofu output -raw okta_scim_token_encrypted | terraform-credentials-vault reveal --key scim-token-key.pem

terraform {
  required_providers {
    keenauth = { source = "terraform.local/local/keenauth" }
  }
}

resource "keenauth_directory" "acme_okta" {
  name = "Acme (Okta)"
}

resource "keenauth_directory_token" "okta" {
  directory_id    = keenauth_directory.acme_okta.id
  label           = "Okta"
  expires_in_days = 180
  public_key      = file("${path.module}/scim-token-key.pub.pem")

  lifecycle {
    create_before_destroy = true
  }
}

output "okta_scim_token_encrypted" {
  value = keenauth_directory_token.okta.encrypted_token
}
