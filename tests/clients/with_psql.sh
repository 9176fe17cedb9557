#!/usr/bin/env bash
set -euo pipefail
url=$1

ask() {
  "${PG_BIN:+$PG_BIN/}psql" -X -A -v ON_ERROR_STOP=1 -P null=NULL "$url" "$@"
}

# `cut` drops owners and sizes.
ask -c '\dt' | cut -d '|' -f 1-3
ask -c '\dt+' | cut -d '|' -f 1-3,8
ask -c '\di' | cut -d '|' -f 1-3,5
ask -c '\dn' | cut -d '|' -f 1
ask -c '\l' -c '\du' -c '\dp' -c '\conninfo' >/dev/null

# From version 18, PostgreSQL lists NOT NULL as constraints too.
ask <<'SCRIPT' | grep -v -e '^Not-null constraints:' -e '_not_null" NOT NULL'
\d customers
\d orders
\d+ customers
\d+ public.orders
\dv
\df
select * from customers order by id;
select *, wait::interval, token::uuid, details::jsonb from orders order by id;
select id, total, labels from orders \gdesc
\copy customers to '/dev/null'
\copy (select * from orders order by id) to stdout
\copy (select * from customers order by id) to stdout with (format csv, header)
\copy (select * from orders order by id) to stdout csv delimiter ';' null 'none'
\set FETCH_COUNT 3
select id, total from orders order by id;
SCRIPT
ask -c '\copy customers (phone, id) to stdout' | sort
