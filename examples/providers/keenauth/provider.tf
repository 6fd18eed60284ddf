terraform {
  required_providers {
    keenauth = { source = "terraform.local/local/keenauth" }
  }
}

# The API key comes from KEENAUTH_API_KEY.
provider "keenauth" {
  base_url = "https://keenauth.example.com"
}
