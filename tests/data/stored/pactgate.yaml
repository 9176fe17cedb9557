{
  "listen": "127.0.0.1:0",
  "mask_key": "the-mask-key-of-the-stored-samples",
  "audit": {"replica": "sample"},
  "databases": {"shop": {"engine": "embedded", "path": "data", "contracts": "contracts"}},
  "attributes": {"team": "text"},
  "users": {"ana": {"password": "secret", "roles": ["staff"], "attributes": {"team": "red"}}},
  "review": {
    "keys": {
      "dev": "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAILcSp5avwri2AB5VYQKwxyjGUyhetI6KawId08pqbrBI",
      "ada": "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAFcRdCbighh+MbnrPjs8VYyQzUdIEwRaQjDFPYz/jTA",
      "bo": "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAINU1XXcxpHAB1AqxquERHZhjBz6DbUctGMqKqHBlH9g0"
    },
    "owners": {"meaning": ["ada"], "access": ["bo"], "state": ["ada"]}
  }
}
