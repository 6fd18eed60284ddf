terraform {
  required_providers {
    sealed   = { source = "terraform.local/local/sealed" }
  }
}
resource "sealed_resource" "test" {
  type = "random_password"
  arguments = {"length":20}
  fields = {"password":"result"}
  vault_kv = {"path":"secret/stored/password","owner":"db"}
}
