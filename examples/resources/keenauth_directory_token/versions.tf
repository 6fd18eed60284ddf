terraform {
  required_providers {
    keenauth = { source = "terraform.local/local/keenauth" }
  }
}
