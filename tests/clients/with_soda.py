"""Runs a Soda scan."""

import json
from pathlib import Path

from common import ADDRESS, DATABASE, show

CHECKS = """
checks for orders:
  - row_count = 10
  - missing_count(total) = 1
  - duplicate_count(id) = 0
  - max(total) > 1000
  - values in (customer_id) must exist in customers (id)
  - schema:
      fail:
        when forbidden column present: [kickback]
        when wrong column type: {total: numeric}
checks for customers:
  - invalid_count(phone) = 0:
      valid regex: '^nnn-[0-9]+$'
  - max_length(name) < 30
"""

# Soda reads this as it is imported.
Path(".soda").mkdir()
Path(".soda/config.yml").write_text("send_anonymous_usage_stats: false\n")
from soda.scan import Scan  # noqa: E402

login = {"host": ADDRESS.hostname, "port": ADDRESS.port, "username": ADDRESS.username}
source = {
    "type": "postgres",
    "password": ADDRESS.password,
    "database": DATABASE,
    "schema": "public",
}
scan = Scan()
scan.set_data_source_name("shop")
scan.add_configuration_yaml_str(json.dumps({"data_source shop": source | login}))
scan.add_sodacl_yaml_str(CHECKS)
scan.execute()
scan.assert_no_error_logs()
results = scan.get_scan_results()
show("checks", sorted(f"{check['name']}: {check['outcome']}" for check in results["checks"]))
show("metrics", sorted(f"{each['metricName']}: {each['value']}" for each in results["metrics"]))
