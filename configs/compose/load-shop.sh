#!/usr/bin/env bash
# PostgreSQL's image runs this once, on an empty data folder.
set -euo pipefail

# shop.sql finds its CSV files from its own folder.
cd "${SHOP_FOLDER:-/configs/postgres}"
psql -U postgres -d shop -v ON_ERROR_STOP=1 -v password="$READER_PASSWORD" -f shop.sql
