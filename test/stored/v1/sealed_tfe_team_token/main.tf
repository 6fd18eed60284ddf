terraform {
  required_providers {
    sealed = { source = "terraform.local/local/sealed" }
  }
}
resource "sealed_tfe_team_token" "test" {
  team_id            = "team-4a39b589bf129e47"
  public_key         = "-----BEGIN PUBLIC KEY-----\nMIIBIjANBgkqhkiG9w0BAQEFAAOCAQ8AMIIBCgKCAQEAyzAVcajcuqM4Kh2ME+ky\nLXw6/ptKhkfST77S1jlqzNdeORintOfWnNlXK07VzMUKmukMMShhm+T8nEHf15Xq\n+JKi216xFK2JnI5xU4z/BOf0cUVl4VsufmMDouZZpA922Lxgy8NweaIeiYwtYnFB\n3EvD/xtFZ9Py0eF8rwIiC6UBV9v/EtHHzKUg6i/ii/2gDL0LAeyEgviZMtH7FmLH\nKl4+NGvfZT/8kbN/zu2skARAK7j67Jjgu45zSNR07xrdEotv5DeKWu9c2qmp0lCX\npZmQKCFHfqrx0XTF6FBIQPpavhQpkjnQXXc0WPuTWRoNeC7yIA/kmLLTfaKhjquZ\nNQIDAQAB\n-----END PUBLIC KEY-----\n"
  rotate_before_days = 30
  vault_kv           = { "path" : "secret/stored/app.terraform.io" }

}

