terraform {
  required_providers {
    sealed = { source = "terraform.local/local/sealed" }
    aws    = { source = "hashicorp/aws" }
  }
}
