terraform {
  required_providers {
    keenauth = { source = "terraform.local/local/keenauth" }
  }
}
resource "keenauth_directory" "test" {
  name = "Acme"

}

