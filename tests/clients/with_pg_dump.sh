#!/usr/bin/env bash
# Dumps the first database in each format, restores it into a new one on the second's server, and
# prints the copy's rows, columns and keys.
set -euo pipefail
source=$1 server=$2
copy=copy_$$_$RANDOM
target="${server%/*}/$copy"
PATH=${PG_BIN:+$PG_BIN:}$PATH

ask() { psql -XAq -v ON_ERROR_STOP=1 -P null=NULL "$@"; }

# Reads a script from standard input. Servers before 17 lack a setting that newer dumps begin with.
restore() {
  ask "$server" -c "create database $copy template template0" </dev/null
  grep -v '^SET transaction_timeout' | ask "$target" >/dev/null
  ask "$target" <<'SQL'
select format('table %I order by id', tablename) from pg_tables
where schemaname = 'public' order by 1 \gexec
select attrelid::regclass::text, attname, format_type(atttypid, atttypmod), attnotnull,
  obj_description(attrelid, 'pg_class'), col_description(attrelid, attnum)
from pg_attribute join pg_class on attrelid = pg_class.oid
where relnamespace = 'public'::regnamespace and attnum > 0 order by 1, attnum;
select conname, pg_get_constraintdef(oid) from pg_constraint
where connamespace = 'public'::regnamespace and contype <> 'n' order by 1;
select enumtypid::regtype, enumlabel from pg_enum order by enumsortorder;
SQL
  ask "$server" -c "drop database $copy"
}

options=(--no-owner --no-privileges)
echo '# plain'
pg_dump "${options[@]}" "$source" | restore
echo '# inserts'
pg_dump "${options[@]}" --column-inserts --rows-per-insert 4 "$source" | restore
echo '# custom'
pg_dump --format custom --file dump "$source"
pg_restore "${options[@]}" --file - dump | restore
echo '# some tables'
pg_dump "${options[@]}" --table 'cust*' --table public.orders "$source" | restore
echo '# one schema, without rows'
pg_dump "${options[@]}" --schema public --schema-only --clean --if-exists "$source" | restore
