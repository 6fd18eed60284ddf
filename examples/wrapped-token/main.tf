# A SCIM token whose ciphertext waits in a Vault response-wrap, which opens once.
#
# Make the key pair once, and keep its private half away from the configuration:
#   openssl genpkey -algorithm RSA -pkeyopt rsa_keygen_bits:3072 -out scim-token-key.pem
#   openssl pkey -in scim-token-key.pem -pubout -out scim-token-key.pub.pem
# After apply:
#   tofu output -raw wrapping_token | terraform-credentials-vault reveal --key scim-token-key.pem

terraform {
  required_providers {
    keenauth = { source = "terraform.local/local/keenauth" }
  }
}

resource "keenauth_directory" "acme" {
  name = "Acme"
}

resource "keenauth_directory_token" "okta" {
  directory_id = keenauth_directory.acme.id
  label        = "Okta"
  public_key   = file("${path.module}/scim-token-key.pub.pem")
  vault_wrap   = { ttl = "1h" }

  lifecycle {
    create_before_destroy = true
  }
}

output "directory_id" {
  value = keenauth_directory.acme.id
}

output "wrapping_token" {
  value     = keenauth_directory_token.okta.wrapping_token
  sensitive = true
}
