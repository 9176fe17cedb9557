# The rules that span the shop's contracts. `pactgate check` shows what they cover.
version: 1
classifications: [pii, restricted]
masks:
  personal: {text: hmac-sha-256, date: truncate-to-year}
grants:
  - {name: analysts, roles: [analyst], datasets: [domain:sales]}
  - {name: cleared-auditors, roles: [auditor], datasets: [domain:sales], when: principal.clearance >= 3}
restrictions:
  - name: personal-data
    roles: [analyst]
    datasets: [domain:sales]
    masks: {classification:pii: personal, name: show-first-4}
    hide: [classification:restricted, disputed]
  - {name: home-region, roles: [analyst], datasets: [customers], rows: region = principal.region}
  - {name: own-customers, roles: [analyst], datasets: [orders], follows: customers}
