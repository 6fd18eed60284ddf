terraform {
  required_providers {
    keenauth = { source = "terraform.local/local/keenauth" }
  }
}
resource "keenauth_directory_token" "test" {
  directory_id = "dir_2ee8245ca08ceabe"
  rotate_after_days = 3650
  vault_kv = {"path":"secret/stored/keenauth_directory_token"}
}
