terraform {
  required_providers {
    sealed = { source = "terraform.local/local/sealed" }
  }
}

# Credentials come from the variables of each service's official provider, such as GITLAB_TOKEN.
provider "sealed" {
  gitlab = { base_url = "https://gitlab.example.com" }
  vault  = { auth = "jwt", role = "terraform" }
}
