-- Scalar functions over columns, so that the engine computes them and not the proxy.
-- Reading dates and times
select id from a where ts >= to_timestamp('2026-02-01 23:59:59.500000', 'YYYY-MM-DD HH24:MI:SS.US')
select id, to_timestamp(ts::text, 'YYYY-MM-DD"T"HH24:MI:SS'), to_timestamp(ts::text, 'YYYY/MM/DD HH24:MI:SS.MS') from a
select id, to_date((20250300 + id)::text, 'YYYYMMDD'), to_date(id || ' mar 98', 'DD Mon YY'), to_date(id || 'th of July, 2001', 'DDth "of" Month, YYYY') from a
select id, to_date('2021 ' || id || ' 7', 'IYYY IW ID'), to_date('2024 ' || id * 70, 'YYYY DDD'), to_date((2460000 + id)::text, 'J'), to_date('2020 ' || id, 'YYYY WW') from a
select id, to_date('20 0' || id, 'CC YY'), to_date('2020 xi ' || id, 'YYYY RM W'), to_date('1999   +  ' || id, 'YYYY  MM'), to_date('2020 ' || id, 'YYYY Q') from a
select id, to_timestamp('2020-05-06 12:0' || id || ' am', 'YYYY-MM-DD HH:MI PM'), to_timestamp('2020 -0' || id || ':30', 'YYYY TZH:TZM'), to_timestamp('2020 1.23' || id || '9', 'YYYY SS.FF3') from a
select id, to_timestamp('2020x0' || id, 'FXYYYY-MM'), to_timestamp('2020 ' || id * 9000, 'YYYY SSSS') from a
select to_date('2025-02-' || 27 + id, 'YYYY-MM-DD') from a
select to_date(s, 'YYYY') from a
select to_date('2020 1 ' || id, 'YYYY MM IW') from a
select to_timestamp('1' || id, 'HH12') from a
-- Printing them
select id, to_char(ts, 'FMRM Y,YYY IYYY-IW-ID DDDth J Q "at" HH12:MI:SS.FF2 a.m.'), to_char(ts at time zone 'UTC', 'TZ OF') from a
select id, to_char(ts - timestamp '2026-02-01', 'DD HH24:MI:SS.MS'), to_char(age(ts, timestamp '2020-01-15'), 'YYYY-MM FMDD HH SSSS'), to_char(ts::time, 'HH12:MI AM') from a
select to_char(id * interval '1 day', 'Month') from a
-- Building them
select id, make_interval(days => id), make_interval(1, id, 2), make_interval(id, secs => 1.5, hours => k), make_time(id, k, 0.25) from a
select id, make_timestamptz(2026, id, 1, 0, 0, 0), make_timestamptz(2026, id, 1, 0, 0, 0, 'Asia/Tokyo'), make_timestamptz(2026, id, 1, 0, 0, 0, '+03'), make_date(day => id, month => 2, year => 2020) from a
select make_interval(days => id, fortnights => 1) from a
select make_time(id * 10, 0, 0) from a
select id, (ts, interval '2 days') overlaps (timestamp '2026-02-01', timestamp '2026-02-03'), (d, d) overlaps (d, null::date), (d, date '2025-01-01') overlaps (date '2025-01-01', date '2026-02-01') from a
select count(*) from a where clock_timestamp() > ts - interval '100 years' and length(gen_random_uuid()::text) = 36
-- Numbers as text
select id, to_char(n, 'S999.9'), to_char(n, '990.00S'), to_char(n, 'MI999.9'), to_char(n, '999.9PL'), to_char(n, 'SG9,999'), to_char(n, '999.99PR'), to_char(n, 'FM999.99PR') from a
select id, to_char(n, 'FM$9,990.00'), to_char(n, 'L999D9'), to_char(n, 'FM990.0%'), to_char(id * 11, 'FM99th "place"'), to_char(id * 1234, '99-99'), to_char(n, '99') from a
select id, to_number(n::text, '999.99'), to_number(id || '2345', '9999'), to_number('$' || id || ',234.567', 'L9,999.99'), to_number(id || '2.5-', '99D9S'), to_number('<' || id || '>', '99PR'), to_number('a' || id || 'b2', '9999') from a
select to_number(s, '999') from a
select id, pg_size_bytes(id || '.5 MB'), pg_size_pretty(n * 100000), pg_size_pretty(id::bigint << 30) from a
-- Mathematics
select id, gcd(id * 6, 9), lcm(id::bigint, -4), gcd(n, 0.5), factorial(id), scale(n), min_scale(n), trim_scale(n), width_bucket(id, array[2, 4]) from a
select id, sind(id * 30), cosd(id * -60), tand(id * 45), cotd(id * 45), asind(id / 10.0), acosd(id / -5.0), atand(id), atan2d(id, -1) from a
select id, asinh(id - 3), acosh(id), atanh(id / 5.0), |/ id from a
select asind(id) from a
-- Patterns
select id, s similar to '(app|Pe)%', s not similar to '_[a-f]{2}r', s similar to 'a#%' escape '#', substring(s similar '%#"p+#"%' escape '#') from a
select id, s ~ 'p(?=l)', s ~ '^(?!a)', substring(s from '(?<=p)[^p]+'), regexp_replace(s, '(?<!p)p|e(?!$)', '-', 'g') from a
select id, regexp_match(s || ' 12', '^(.*?)(\d+)$'), regexp_match(s, '(.+?)(l|r)'), substring(s from 'p+?l*') from a
select id, regexp_count(s, 'p'), regexp_count(s, 'p', 3, 'i'), regexp_instr(s, 'p', 1, 2), regexp_instr(s, '(p)(l)', 1, 1, 1, '', 2), regexp_substr(s, '[aeiou]', 1, 2) from a
select id, regexp_replace(s, 'p', '_', 3), regexp_replace(s, '.', '_', 2, 0), regexp_replace(s, 'P', '_', 1, 2, 'i') from a
select id, regexp_replace(s || chr(10) || s, '^.', '_', 'gn'), s ~ '***=p.', regexp_like(s, 'a.', 'q'), s ~ '(?i)^p' from a
select regexp_count(s, 'p', id - 1) from a
select id, m from a, regexp_matches(s, '([ae])(.)?', 'g') as m
-- Text and bytes
select id, format('%2$s|%1$6s|%-4s|%*s|%L', s, id, -3, k, s), quote_nullable(s), quote_nullable(k), s ^@ 'ap' from a
select format('%3$s', s) from a
select id, concat_ws('-', variadic array[id, k]), format('%s/%s', variadic array[s, 'x']), num_nulls(variadic array[id, k]) from a
select id, parse_ident('X' || id || '."a""B" (int)', strict => false) from a
select id, sha224(s::bytea), sha384(s::bytea), sha512(s::bytea), convert_from(convert_to(s || 'é', 'LATIN1'), 'latin1'), btrim(s::bytea, 'ae'::bytea) from a
select id, get_byte((s || 'x')::bytea, 0), get_bit((s || 'x')::bytea, 5), set_byte((s || 'x')::bytea, 0, 65), bit_count(s::bytea) from a
select get_byte(s::bytea, 4) from a
select id, s::name || 'x', array_append(array[s::name], 'x'), s::char(6) like '%e', octet_length(s::char(6)), length(s::char(6)), s::char(6) = any (array['Pear'::char(5)]) from a
select id::oid + 0 from a
-- Arrays
select id, array_remove(array[id, k, null], k), array_replace(array[id, k], 2, 9), array_positions(array[id, k, id], id), array_dims(array[id, k]), array_ndims(array[id]) from a
select id, array_fill(s, array[id - 1]), trim_array(array[id, k, 3], 1), (array[1, 2, 3])[k:id], (array[1, 2, 3])[:id - 1], (array[1, 2, 3])[id:] from a
select trim_array(array[1, 2], id) from a
select id, array_lower(v, 1), array_upper(v, 1), array_dims(v), array_position(v::int2[], 7::int2), v[1] from (select id, (id || ' 7')::int2vector as v from a) t
select x from generate_series(0.5, 2, 0.75) as x
-- JSON
select id, row_to_json(t)::text, row_to_json(t, true)::text, array_to_json(array[id, k], true)::text, json_build_array(id, s)::text, jsonb_build_array(k, flag) from (select id, k, s, flag from a) t
select id, json_object(array['k', s])::text, jsonb_object(array['b', 'a'], array[s, id::text]), json_strip_nulls(json_build_object('k', k, 'l', array[k]))::text from a
select id, j - 'k', j - array['k', 'l'], (j -> 'l') - (id - 3), j #- '{l,-1}', jsonb_strip_nulls(j), jsonb_pretty(j) from (select id, jsonb_build_object('k', k, 'l', array[id, k], 'o', '{}'::jsonb) as j from a) t
select id, jsonb_set(j, array['l', (id - 4)::text], '0'), jsonb_set(j, '{new}', '1', create_if_missing => id > 2), jsonb_insert(j, '{l,0}', '"x"', id > 2) from (select id, jsonb_build_object('l', array[id, k]) as j from a) t
select to_jsonb(id) - 'k' from a
select id, e.key, e.value from a, json_each_text(json_build_object('s', s, 'k', k, 's', id)) as e
select id, e.value from a, jsonb_array_elements(jsonb_build_array(s, k)) as e
select id, jsonb_object_keys(jsonb_build_object('long', 1, 'k', k)) from a
select json_object_agg(id, s order by id)::text, jsonb_object_agg(id, k), json_agg(row(id, k) order by id)::text from a
-- Aggregates that a function finishes
select percentile_cont(array[0.1, null, 1]) within group (order by id), percentile_disc(array[0.5, 0]) within group (order by s) from a
select sum(gap), avg(gap), min(gap), max(gap), percentile_cont(0.4) within group (order by gap) from (select ts - timestamp '2026-01-01' as gap from a) t
-- What BI tools write: time grains and buckets
select id, date_trunc('hour', ts) + interval '15 minutes' * floor(extract(minute from ts) / 15), timestamp 'epoch' + id * interval '1 second' from a
select floor(extract(epoch from ts) / 600) * 600, count(*) from a where ts between '2026-01-01T00:00:00Z' and '2026-12-31T00:00:00.250Z' group by 1
select id, date_trunc('week', d + interval '1 day') + interval '-1 day', coalesce(nullif((extract(dow from d)::int + 1) % 7, 0), 7), ceil(extract(doy from d) / 7.0) from a
select id, extract(year from age(date_trunc('day', ts), timestamp '2020-03-31')) * 12 + extract(month from age(date_trunc('day', ts), timestamp '2020-03-31')), timezone('Asia/Tokyo', timezone('UTC', ts)) from a
select id, d - extract(dow from d) * interval '1 DAY', date '1900-01-01' + n * interval '1 DAY', to_char(date_trunc('MONTH', ts), 'YYYY-MM FMDay'), d + (-id || ' day')::interval from a
-- and text
select id, strpos(substr(s, greatest(1, k)), 'p'), repeat(' ', k), (select (regexp_matches(s, '(.)e'))[1]), substring('www.' || s || '.org/x' from '(?<=\.)[^./]+(?=\.[a-z]+/)') from a
