resource "keenauth_directory" "acme" {
  name = "Acme"
}
