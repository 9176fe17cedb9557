-- Each is selected from every row of `v`, so that the engine computes it and not the proxy.
-- Integers and decimals
i, b, n, w, f, r, s, bytes, d, ts, tz, flag, ints, words
i / 2, i % 3, -i, abs(i), b / 7, b * 2, i + b, i::smallint % 5::smallint, i & 6, i | 1, i # 5, ~i
i * 2147483647
10 / (i - 7)
i % (i - 7)
b::int
n / 3, n / 0.7, 1 / nullif(n, 0), n % 2, n * n, n + w, n - 0.005, -n, abs(n), div(n, 0.4)
n / 3 * (n / 7), n / 3 * 100.00, n / 3 + 1, w * w, (n / 3) % 0.5, w / n
n / (n - n)
n::int, n::bigint, n::numeric(6,1), n::float8, w::float8, i::numeric(12,2), i::float8, i::boolean, flag::int
n::numeric(3,2)
round(n), round(n, 1), round(n, -1), round(n / 3, 4), trunc(n), trunc(n, 1), floor(n), ceil(n), sign(n), round(i, 2)
floor(n / 1000) * 1000, n / 3 > 0.5, n / 3 = 0.5, greatest(n, i), least(n, i, null), nullif(i, 7), coalesce(n, i, 0)
sqrt(abs(n)), ln(abs(n) + 1), log(abs(n) + 1), power(n, 2), exp(n / 1000), log(2, abs(n) + 1), i ^ 2
-- Floats
f + 1, f * 2, f / 4, -f, abs(f), r * r, r / 2, r::float8, round(f), floor(f), ceil(f), trunc(f), sign(f)
f > 1, f >= 'NaN', f = f, f <> f, f < 1, 1 < f, f = 0, f in (0, 2.5, 'NaN'), greatest(f, 1), least(f, 1), f is distinct from 'NaN'
nullif(f, 'NaN')::int, nullif(f, 'NaN')::numeric, round(nullif(f, 'NaN')::numeric, 1), r::numeric
1 / f
sqrt(abs(f)), cbrt(f), sin(f), atan2(f + 1, 2), degrees(f), exp(f), power(abs(f), 0.5)
sqrt(f)
ln(f)
-- Text
length(s), octet_length(s), lower(s), upper(s), initcap(s), reverse(s), md5(s), ascii(s), s || '!', s || i, flag || s
substring(s, 0, 3), substring(s, 2), substring(s from -1 for 4), substr(s, i), substr(s, i, 2), substr(s, 2, abs(i)), s::varchar(3)
substr(s, 1, i)
left(s, 2), left(s, -2), left(s, i), right(s, 2), right(s, -2), right(s, 0), right(s, i), right(s, 99)
position('a' in s), strpos(s, ''), strpos(s, '😀'), starts_with(s, 'a'), replace(s, 'a', 'xx'), replace(s, '', 'x'), replace('banana', s, '-')
trim(s), ltrim(s), rtrim(s, ' e'), btrim(s, 'a😀'), trim(leading 'S' from s), translate(s, 'aß😀', 'Aé'), repeat(s, 2), repeat(s, i)
lpad(s, 8), lpad(s, 3, 'xy'), rpad(s, 12, '😀.'), lpad(i::text, 4, '0'), rpad(s, i), split_part(s, 'a', 2), split_part(s, '.', 1), split_part(s, ' ', -1)
concat(s, null, i, flag, n, d), concat_ws('-', s, null, i), concat_ws(s, 'a', 'b'), concat(s), num_nulls(s, i), num_nonnulls(s, i)
s < 'b', s = '', s between 'A' and 'Z', s in ('', 'a\b ''c'' ${d}', null), s = any(array['', 'x']), s <> all(array['', null])
s like 'a%', s like '%\_%', s like '_a%', s like '%\\%', s like '\a%', s not like '%Σ__é', s ilike 'STRAßE%', s like s || '%', s like any(array['a%', 'S%'])
s ~ '^\w+$', s ~* 'STRA', s !~ '[[:digit:]]', s ~ 'a.b', s ~ 'e$', s ~ 'x|😀', regexp_like(s, '\s', 'i')
regexp_replace(s, 'a', 'b'), regexp_replace(s, '[^a-z]', '$\&1', 'g'), regexp_replace(s, '(\w)(\w)', '\2\1', 'g'), regexp_replace(s, 'x*', '-', 'g'), regexp_replace(s, 'A', '\\', 'i')
substring(s from '[a-z]+'), substring(s from 'a(.)'), string_to_array(s, 'a'), encode(sha256(convert_to(s, 'UTF8')), 'hex')
length(bytes), bytes || bytes, md5(bytes), encode(bytes, 'hex'), bytes::text, bytes = '\x00ff'
i::text, n::text, w::text, d::text, ts::text, flag::text, extract(year from d)::text, ts::time::text
digits::int, digits::numeric, digits::float8, digits::numeric(6,2), left(trim(digits), 1)::int::text::smallint
s::int
s::numeric
d::text::date, ts::text::timestamp, ts::text::date, ts::text::timestamptz, flag::text::boolean, to_date(d::text, 'YYYY-MM-DD')
-- Dates
d + 1, d - i, i + d, d - date '2026-01-01', d + interval '1 month', d - interval '1 year 2 days 3 hours', d::timestamp, d::timestamptz, d + ts::time
ts + interval '1 month', ts - interval '0.000001 second', ts + i * interval '1 day', ts + interval '1 hour' * n, ts::date, ts::time, ts::timestamptz, date(tz)
tz + interval '1 day', tz - interval '1 month 1 hour', tz + i * interval '1 day', tz::date, tz::timestamp, tz > ts, tz >= '2026-03-29', d < timestamp '2026-01-31', d <= tz
ts - timestamp '2026-01-01 12:00', tz - ts, -(ts - d), (ts - d) + interval '1 mon', ts - d > interval '12 hours', ts - (ts - d), (ts - d) * 2
extract(epoch from ts - timestamp '2000-01-01'), extract(day from tz - ts), extract(hour from ts - d), date_part('second', ts - d), extract(month from i * interval '5 months')
extract(year from d), extract(quarter from d), extract(month from d), extract(week from d), extract(day from d), extract(dow from d), extract(isodow from d), extract(doy from d), extract(isoyear from d), extract(epoch from d), extract(century from d), extract(decade from d)
extract(hour from ts), extract(minute from ts), extract(second from ts), extract(milliseconds from ts), extract(microseconds from ts), extract(epoch from ts), date_part('epoch', ts), extract(hour from ts::time)
extract(hour from tz), extract(day from tz), extract(dow from tz), extract(epoch from tz), date_part('week', tz)
extract(hour from d)
date_trunc('year', ts), date_trunc('quarter', ts), date_trunc('month', ts), date_trunc('week', ts), date_trunc('day', ts), date_trunc('hour', ts), date_trunc('second', ts), date_trunc('milliseconds', ts)
date_trunc('month', tz), date_trunc('day', tz), date_trunc('hour', tz), date_trunc('minute', tz), date_trunc('week', d), date_trunc('day', tz, 'Asia/Kolkata')
ts at time zone 'Europe/Berlin', tz at time zone 'America/New_York', ts at time zone 'UTC', tz at time zone 'UTC+3', ts at time zone 'PST'
to_char(ts, 'YYYY-MM-DD HH24:MI:SS.US'), to_char(tz, 'FMDay, FMDD FMMonth YY HH12 am'), to_char(d, 'IYYY-"W"IW ID D DDD Q WW W'), to_char(ts, 'Mon MONTH dy MS'), to_char(ts, '')
to_timestamp(b % 100000 + 0.5), make_date(2000 + i, 2, 28), isfinite(d)
-- Arrays and logic
ints[1], ints[0], ints[9], words[i], cardinality(ints), array_length(words, 1), array_to_string(ints, '-'), array[i, 2], array[s], array[d], array[n], array[ts]
i = any(ints), i < all(ints), s = any(words), ints @> array[7], ints && array[i], ints <@ array[1, 7], i = any('{}'), f = any(array[0, 'NaN'::float8])
flag is true, flag is not false, not flag, flag and i > 0, flag or null, i is distinct from b, case when flag then s when i > 0 then 'x' end, case when false then 1 / 0 else i end
-- Rows, collations and strings of other types
(i, s) is null, (i, flag) is not null, (i, b) < (2, 5), (i, s) in ((0, ''), (7, null)), (i, d) is distinct from (7, null), (row(i, s)).f2
(i, id) in (select k, id from a), (i, id) not in (select k, id from a)
s collate "C" < 'a', upper(s collate "C"), lower(s collate "POSIX"), s ilike 'STRA%' collate "C"
s::varchar, s::varchar(3), i::varchar, s::char(4), s::char(30) = s, s::char(4) || '.', digits = N'7 ', coalesce(s::varchar, 'x')
