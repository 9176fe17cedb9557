-- These cannot fail.
lower(word) || upper(loose) || id
trim(padded) || length(loose)
left(word, -2147483647) || right(loose, 2147483647) || substr(word, 2147483647, 2147483647)
split_part(word, '', 2) || strpos(word, '')
coalesce(id, '0') = greatest(whole, exact, 1.5)
case when whole < 0 then nullif(id, 2) else least(id, '-1') end
whole / 1 = whole % 7
whole::float4 < whole::float8
exact::text || day::text || local::text || instant::text
instant::date < local::date
extract(week from instant) < extract(epoch from local)
extract(doy from day) < extract(isoyear from instant::date)
date_part('hour', instant)
date_trunc('day', local)

-- These fail on a hidden row.
whole / -1
whole::int
exact::float8
coalesce(exact, 1::float8)
day::timestamp
date_part('year', day)
date_trunc('month', local)
date_trunc('day', instant)
date_trunc('day', day)
split_part(loose, 's', 1)
split_part(word, 'a', id - 2)
strpos(loose, 's')
substr(word, 1, 1 - id)
lower(coalesce(loose, posix))
case when id > 1 then id::int2 * 32767::int2 end
case when id > 1 then (now() + interval '300000 years') end
