terraform {
  required_providers {
    sealed   = { source = "terraform.local/local/sealed" }
  }
}
resource "sealed_approle_secret_id" "test" {
  role_name = "role3492f48f"
  rotate_after_days = 3650
  vault_kv = {"path":"secret/stored/sealed_approle_secret_id","owner":"billing","field":"secret_id","extra":{"role_id":"example"}}
}
