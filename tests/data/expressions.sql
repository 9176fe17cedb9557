-- One expression a line. Each must give PostgreSQL's value, or an error of the same class.
-- Quotients and other numerics without fixed digits agree in value, not in trailing zeros.

-- Integers
7 / 2
-7 / 2
-7 % 3
mod(7, -3)
1 / 0
1 % 0
2147483647 + 1
2147483647 + 1::bigint
32767::smallint + 1::smallint
32767::smallint + 1
9223372036854775807 * 2
(-2147483647 - 1) / -1
(-2147483647 - 1) % -1
-((-2147483647 - 1))
abs(-2147483647 - 1)
abs(-5::smallint)
@ -5
+ 5
1 + '2'
'1' + '2'
1 + true
1 + null
12 & 10
12 | 10
12 # 10
~ 5
1 << 31
1 << 32
1::bigint << 40
1::smallint << 15
-8 >> 1
1 << -1

-- Floats
0.1::float8 + 0.2::float8
0.1::real + 0.2::real
0.1::real + 1
0.1::real * 2.5
1::float8 / 3
1::float8 / 0
'NaN'::float8 / 0
1e308::float8 * 10
1e-308::float8 * 1e-308::float8
3e38::real + 3e38::real
'Infinity'::float8 - 'Infinity'::float8
1 / 'Infinity'::float8
-(0::float8)
1.5::float8 % 2
2 ^ 10
2 ^ (-1)
0 ^ (-1)
(-8)::float8 ^ 0.5
10::float8 ^ 400
power('NaN'::float8, 0)
pow(2, 3)

-- Numerics
1.50 + 2.125
1.50 - 2
1.50 * 2.25
1.0 * 3.00
-1.50 % 0.4
mod(10.5, 3)
1.0 / 3
10 / 3.0
2 / 3.0
-2 / 3.0
100000 / 3.0
0.0001 / 7
123456789.123 / 0.007
1.000000000000000000000001 / 7
0 / 7.0
1.0 / 0
1.0 % 0
div(7.9, 2)
div(-7, 2)
99999999999999999999.99 * 1000
abs(-1.50)
-(1.50)

-- Rounding
round(2.5)
round(-2.5)
round(2.5::float8)
round(3.5::float8)
round(7)
round(7, 2)
round(1234.567, 2)
round(1234.567, -2)
round(9.99, 1)
round(0.004, 1)
round(1.5::float8, 1)
trunc(-1.99)
trunc(1234.567, 1)
trunc(1234.567, -5)
trunc(-1.99::float8)
ceil(9.01)
ceiling(-0.5)
ceil(0.001)
floor(-0.001)
floor(-9.5::float8)
sign(-3.20)
sign(0)
sign('NaN'::float8)

-- Roots, powers and logarithms
sqrt(2)
sqrt(2.0)
sqrt(123456789.0)
sqrt(0.0002)
sqrt(0.0)
sqrt(-1)
sqrt(-1.0)
cbrt(8)
exp(1)
exp(1.0)
exp(10.5)
exp(-10.5)
exp(0.0)
exp(1000)
exp(-1000)
ln(2)
ln(2.0)
ln(1.0)
ln(1.0001)
ln(0.9)
ln(1000000.0)
ln(0)
ln(-1.0)
log(100)
log(100.0)
log(2.0)
log10(12345.678)
log(2, 64)
log(2.0, 10.0)
log(1.0, 10.0)
2.0 ^ 0.5
power(1.1, 10)
round(power(1.01, 365), 14)
power(-1.01, 101)
power(3.0, -2)
power(123.456, 2.5)
power(0.0, 0)
power(0.0, 2.5)
power(0.0, -1)
power(-2.0, 0.5)

-- Other mathematics
pi()
degrees(1)
radians(180)
sin(1)
cos(1)
tan(1)
cot(1)
cot(0)
asin(0.5)
asin(2)
acos(0.5)
atan(1)
atan2(1, 2)
sinh(1)
cosh(1)
tanh(1)
sin('Infinity'::float8)
random() < 1
width_bucket(5.35, 0.024, 10.06, 5)
width_bucket(5, 0, 10, 5)
width_bucket(0, 0, 10, 5)
width_bucket(10, 0, 10, 5)
width_bucket(-1, 0, 10, 5)
width_bucket(3, 10, 0, 5)
width_bucket(11.0, 10, 0, 5)
width_bucket(1, 0, 0, 5)
width_bucket(1, 0, 10, 0)

-- Any number of arguments
greatest(1, null, 3)
least(2.5, 3)
greatest(null, null)
greatest('a', 'B')
least(date '2024-01-02', timestamp '2024-01-01 10:00')
greatest(1::float8, 'NaN')
greatest(1, 'a'::text)
concat('a', null, 1, true, 1.50, date '2024-01-02')
concat(null)
concat()
concat_ws(', ', 'a', null, 2)
concat_ws(null, 'a')
num_nulls(1, null, 'a')
num_nonnulls(1, null, 'a')

-- Text
'a' || 'b'
'a' || null
'a' || 1
true || 'a'
'on ' || date '2024-01-02'
1 || 2
length('héllo')
length(1)
char_length('')
character_length('日本語')
octet_length('héllo')
bit_length('é')
lower('ÀİΣ')
upper('straße ǆ ᾳ')
initcap('hELLO wORLD o''neil 1st élan_vital x²y')
substring('hello', 0, 3)
substring('hello' from 2)
substring('hello' from -5 for 3)
substring('héllo' from 2 for 2147483647)
substring('hello', 2, -1)
substr('hello', 9)
left('héllo', 2)
left('hello', -2)
left('hello', -9)
right('héllo', 4)
right('hello', -2)
right('hello', 9)
position('l' in 'héllo')
position('' in 'a')
position('' in '')
strpos('hello', 'z')
overlay('hello' placing 'XY' from 2)
overlay('hello' placing 'XY' from 2 for 0)
overlay('hello' placing 'XY' from 4 for -2)
overlay('hello' placing 'XY' from 0)
replace('aaa', 'aa', 'b')
replace('abc', '', 'x')
translate('12345', '143', 'ax')
btrim('  a  ')
btrim('xyaxy', 'yx')
ltrim('  a  ')
rtrim('a..', '.')
trim(leading '0' from '007')
lpad('hi', 5, 'xy')
lpad('hello', 2)
lpad('hi', -1)
rpad('hi', 5)
rpad('hi', 5, '')
lpad('a', 2147483647)
repeat('ab', 3)
repeat('ab', -1)
repeat('ab', 2147483647)
reverse('héllo')
split_part('a,b,c', ',', 2)
split_part('a,b,c', ',', -1)
split_part('a,b,c', ',', 4)
split_part('a,b,c', '', 1)
split_part('a,b,c', ',', 0)
starts_with('hello', 'he')
ascii('é')
ascii('')
chr(233)
chr(0)
chr(55296)
quote_literal('it''s')
quote_literal('a\b')
quote_literal(42)

-- Bytes and digests
'\x01'::bytea || '\x02'::bytea
length('\x0102'::bytea)
substring('\x010203'::bytea from 2 for 1)
position('\x02'::bytea in '\x0102'::bytea)
md5('abc')
md5('\x00'::bytea)
sha256('abc')
encode(sha256(convert_to('é', 'UTF8')), 'hex')
encode('a', 'base64')
encode('ab', 'base64')
encode(convert_to(repeat('x', 57), 'UTF8'), 'base64')
encode(convert_to(repeat('x', 56), 'UTF8'), 'base64')
encode('\x005c41ff'::bytea, 'escape')
encode('a', 'rot13')
decode('YWI=', 'base64')
decode('YQ==', 'base64')
decode('YQ', 'base64')
decode('0a FF', 'hex')
decode('0', 'hex')
decode('a\001', 'escape')
to_hex(255)
to_hex(-1)
to_hex(-1::bigint)

-- LIKE
'abc' like 'a%'
'abc' like '_b_'
'abc' like 'b'
'abcbd' like '%b_'
'' like '%%'
'' like '_'
'é' like '_'
'a%' like 'a\%'
'ab' like 'a\%'
'ab' like 'a\'
'a' like 'a\'
'abc' not like '%c'
'ÉCOLE' ilike 'éc%'
'abc' not ilike 'A%'
'a%' like 'a#%' escape '#'
'a\b' like 'a\b' escape ''
'a' like 'a' escape '##'
like_escape('a##\#_', '#')

-- Regular expressions
'abc' ~ '^a.c$'
E'a\nc' ~ '^a.c$'
E'a\n' ~ 'a$'
'ABC' ~* '^[a-c]+$'
'ABC' ~ '(?i)abc'
'abc' !~ 'd'
'abc' !~* 'B'
'a cat' ~ '\ycat\y'
'a cat' ~ '\bcat'
'concat' ~ '\mcat\M'
'é1' ~ '^[[:alpha:]][[:digit:]]$'
'٣' ~ '\d'
'a]' ~ '^[]a]+$'
'a-' ~ '^[\w-]+$'
'a{b' ~ 'a{b'
'&' ~ '[a&&b]'
'a' ~ '('
'a' ~ 'a**'
'a' ~ '[b-a]'
'a' ~ 'a{2,1}'
'a' ~ '\q'
regexp_like('Hello', 'hello', 'i')
regexp_like('a', 'a', 'g')
regexp_like('a', 'a', 'z')
regexp_replace('aaa', 'a', 'b')
regexp_replace('aAa', 'a', 'b', 'gi')
regexp_replace('abc', 'b*', 'X', 'g')
regexp_replace('héé', '', '-', 'g')
regexp_replace('John Smith', '(\w+) (\w+)', '\2, \1 [\&] \\ \q $1')
regexp_replace('mrs x', 'mr|mrs', '')
regexp_replace('ababc', '(ab)+', '_')
regexp_replace('  a  ', '^\s+|\s+$', '', 'g')
regexp_replace('<a><b>', '<.*?>', '')
regexp_match('abc', 'b')
regexp_match('abc', 'z')
regexp_match('abcd', '(a|ab)(c|bcd)(d*)')
regexp_match('ab', 'a?(?:ab)?(b?)')
regexp_match('b', '(a)?(b)')
regexp_match('b', '(a*)?b')
regexp_match('https://www.example.com/x', '^https?://(www\.)?([^/]+)')
substring('foobar' from 'o.b')
substring('foobar' from 'o(.)b')
substring('ab' from 'a?(?:ab)?')
substring('foobar' from 'z')
regexp_split_to_array('a, b,c', ',\s*')
regexp_split_to_array('a bc', '\s*')
regexp_split_to_array(',a,', ',')
regexp_split_to_array('', ',')

-- Date and time arithmetic
date '2024-02-28' + 2
2 + date '2024-02-28'
date '2024-03-01' - 1
date '2024-03-01' - date '2023-03-01'
date '2024-03-01' - '2024-02-01'
date '2024-03-01' + '1'
date '2024-03-01' - 2147483647
date '2024-01-31' + interval '1 month'
date '2024-01-31' + time '10:30'
date '2024-01-31' - timestamp '2024-01-01 12:00'
timestamp '2024-03-31 10:00' - interval '1 month 1 day 1 hour'
interval '1 year' + timestamp '2024-02-29'
timestamp '2024-01-01' + '36 hours'
timestamp '2024-01-01' - timestamp '2024-03-01 01:02:03.5'
timestamptz '2024-03-09 12:00+00' + interval '1 day'
time '23:00' + interval '2 hours'
time '01:00' - interval '1 day 2 hours'
time '01:00' - time '03:30'
interval '1 month' + interval '-1 day'
interval '1 hour' - interval '1 day'
- interval '1 month -2 days'
interval '1 month 1 day' * 1.5
2 * interval '90 minutes'
interval '1 month' / 3
interval '1 month 5 days 1 second' / 7
interval '1 day' / 0
interval '1 month' * 1e10
justify_hours(interval '50 hours')
justify_hours(interval '1 day -1 hour')
justify_days(interval '65 days')
justify_interval(interval '1 month -1 hour')
age(timestamp '2024-03-01', timestamp '2023-01-31 12:00')
age(timestamp '2023-01-31 12:00', timestamp '2024-03-01')
age(date '2024-03-10', date '1990-02-20')

-- Fields
extract(year from date '2024-02-29')
extract(dow from date '2024-03-03')
extract(isodow from date '2024-03-03')
extract(doy from date '2024-12-31')
extract(week from date '2021-01-01')
extract(isoyear from date '2021-01-01')
extract(quarter from date '2024-04-01')
extract(decade from date '2024-04-01')
extract(century from date '2000-12-31')
extract(millennium from date '2001-01-01')
extract(year from date '0001-01-01' - 1)
extract(century from date '0001-01-01' - 1)
extract(julian from date '2024-01-01')
extract(epoch from date '2024-01-01')
extract(hour from date '2024-01-01')
date_part('hour', date '2024-01-01')
date_part('fortnight', date '2024-01-01')
extract(second from timestamp '2024-01-01 10:20:30.123456')
extract(milliseconds from timestamp '2024-01-01 10:20:30.123456')
extract(microseconds from time '10:20:30.123456')
extract(epoch from time '10:20:30.123456')
date_part('epoch', timestamp '2024-01-01 10:20:30.5')
date_part('MINUTE', timestamptz '2024-01-01 10:20:30+00')
extract(timezone from timestamptz '2024-01-01 10:20:30+00')
extract(timezone from timestamp '2024-01-01')
extract(epoch from interval '1 year 2 months 3 days 4.000001 seconds')
extract(hour from interval '-50 hours 10 minutes')
extract(month from interval '14 months')
extract(year from interval '-14 months')
date_trunc('month', date '2024-02-29')
date_trunc('week', timestamp '2024-03-03 10:00')
date_trunc('quarter', timestamp '2024-06-30 10:00')
date_trunc('decade', timestamp '2024-06-30')
date_trunc('century', timestamp '2000-06-30')
date_trunc('hour', timestamp '1969-06-30 10:59:59.9')
date_trunc('milliseconds', timestamp '2024-06-30 10:00:00.123456')
date_trunc('day', timestamptz '2024-03-10 12:00+00', 'America/New_York')
date_trunc('hour', timestamptz '2024-03-10 12:10+00', 'Asia/Kolkata')
date_trunc('hour', interval '1 day 02:30')
date_trunc('year', interval '14 months 3 days')
date_trunc('epoch', timestamp '2024-06-30')
date_trunc('day', '2024-06-30')
date_bin('15 minutes', timestamp '2024-01-01 10:20', timestamp '2001-01-01')
date_bin('15 minutes', timestamp '2000-01-01 10:20', timestamp '2001-01-01')
date_bin('1 month', timestamp '2024-01-01', timestamp '2001-01-01')
date_bin('0 minutes', timestamp '2024-01-01', timestamp '2001-01-01')

-- Building dates
timestamptz '2024-07-01 12:00+00' at time zone 'America/New_York'
timestamp '2024-03-10 02:30' at time zone 'America/New_York'
timestamp '2024-11-03 01:30' at time zone 'America/New_York'
timezone(interval '-05:30', timestamptz '2024-07-01 12:00+00')
timezone('Nowhere/Land', timestamp '2024-07-01')
make_date(2024, 2, 29)
make_date(2023, 2, 29)
make_date(-44, 3, 15)
make_date(0, 1, 1)
make_timestamp(2024, 1, 2, 3, 4, 5.678)
make_timestamp(2024, 1, 2, 24, 0, 0)
make_timestamp(2024, 1, 2, 3, 60, 0)
to_timestamp(1700000000.5)
to_timestamp(-1)
to_timestamp(1e20)
date(timestamp '2024-01-02 23:59')
date('2024-01-02')
isfinite(date '2024-01-02')

-- Formats
to_char(date '2024-03-05', 'YYYY-MM')
to_char(timestamp '2024-03-05 14:07:09.0123', 'YYYY-MM-DD"T"HH24:MI:SS.MS US FF2')
to_char(timestamp '2024-03-05 00:07', 'HH12:MI AM am P.M.')
to_char(date '2024-03-05', 'Day DAY day Dy DY Month MONTH Mon mon')
to_char(date '2024-03-02', 'FMDay, FMMonth FMDDth, YYYY')
to_char(date '2021-01-01', 'IYYY-IW-ID IDDD DDD D W WW Q CC J YYY YY Y')
to_char(date '2024-03-05', '"Q"Q "a\"b" yyyy/mm/dd')
to_char(timestamptz '2024-03-05 12:00+00', 'OF TZH:TZM')
to_char(date '2024-03-05', '')
to_char(1234.5, '9,999.99')
to_char(-12.345, '9G999D99')
to_char(0.5, '9.9')
to_char(0.5, '0.9')
to_char(0, '999')
to_char(7, '000')
to_char(-7, '9099')
to_char(1, 'FM9.99')
to_char(0, 'FM9.99')
to_char(1234567.891, 'FM999,999,990.00')
to_char(1234, '9,9.9')
to_char(-0.001, '0.00')
to_char(2.675::float8, '9.99')
to_date('2024-03-05', 'YYYY-MM-DD')
to_date('20240305', 'YYYYMMDD')
to_date('5/3/2024', 'DD/MM/YYYY')
to_date('2024-03', 'YYYY-MM')
to_date('2023-02-29', 'YYYY-MM-DD')
to_date('soon', 'YYYY-MM-DD')
to_timestamp('2024-03-05T14:07:09', 'YYYY-MM-DD"T"HH24:MI:SS')
to_timestamp('2024-03-05 25:00', 'YYYY-MM-DD HH24:MI')

-- Arrays
array[1, null, 3]
array[1, 2] || array[3]
array[1, 2] || 3::bigint
0 || array[1]
array[1] || '{2}'
array['a'] || null::text[]
array_cat(null::int[], null::int[])
array_append(null::int[], 1)
array_append(array[1], null)
array_prepend('a', array['b'])
array[1, 2, 3] @> array[3, 1, 1]
array[1, null] @> array[null::int]
'{}'::int[] <@ array[1]
array['a', 'b'] && array['b']
array[1] && array[1::bigint]
array_length(array[1, 2], 1)
array_length(array[1, 2], 2)
array_length('{}'::int[], 1)
array_lower(array[5], 1)
array_upper(array[5, 6], 1)
cardinality('{}'::int[])
array_position(array['a', 'b', 'a'], 'a', 2)
array_position(array[1, null], null)
array_position(array[1], 2)
array_to_string(array[1, null, 3], ',')
array_to_string(array[true, null], ',', '*')
string_to_array('a,b,,c', ',')
string_to_array('a,b,,c', ',', '')
string_to_array('héllo', null)
string_to_array('abc', '')
string_to_array('', ',')
1 = any(array[1, null])
2 = any(array[1, null])
2 <> all(array[1, 3])
2 <> all(array[1, null])
null::int = any('{}'::int[])
null::int = all('{}'::int[])
1 = any(null::int[])
3 > all(array[1, 2])
3 <= any(array[1, 2])
'abc' like any(array['x%', 'a%'])
'abc' not ilike all(array['X%', 'A%'])
'abc' ~ all(array['a', 'c$'])

-- JSON
'{"a": {"b":  [1, 2.50]}}'::json -> 'a'
'{"a": {"b":  [1, 2.50]}}'::jsonb -> 'a'
'{"a": 1, "a": 2}'::json ->> 'a'
'{"a": "x\ny"}'::jsonb ->> 'a'
'{"a": null}'::jsonb -> 'a'
'{"a": null}'::jsonb ->> 'a'
'[1, 2, 3]'::json -> -1
'[1, 2, 3]'::jsonb ->> 3
'[1, 2, 3]'::jsonb -> '0'
'1'::jsonb -> 0
'1'::json -> 0
'{"a": [1, {"b": "c"}]}'::jsonb #> '{a,1}'
'{"a": [1, {"b": "c"}]}'::json #>> '{a,-1,b}'
'"a"'::jsonb #>> '{}'
'{"a": 1}'::jsonb ? 'a'
'["a", 1]'::jsonb ? '1'
'"a"'::jsonb ? 'a'
'{"a": [1, 2], "b": 1.0}'::jsonb @> '{"a": [2], "b": 1}'
'{"a": [1, 2]}'::jsonb @> '{"a": 1}'
'[1, [2]]'::jsonb @> '1'
'[1, [2]]'::jsonb @> '[2]'
'{}' <@ '{"a": 1}'::jsonb
'{"b": 1, "a": 1}'::jsonb || '{"a": 2}'
'[1]'::jsonb || '{"a": 2}'
'1'::jsonb || '[]'
to_json('a"b'::text)
to_json(array[1.50, null])
to_jsonb(timestamp '2024-01-02 03:04:05')
json_build_object('a', 1, 2, null, 'c', array['x'])
jsonb_build_object('bb', true, 'a', date '2024-01-02')
json_build_object()
json_build_object('a')
json_build_object(null, 1)
json_typeof(' -1 ')
jsonb_typeof('null')
json_array_length('[1, [2, 3]]')
jsonb_array_length('{}')
json_extract_path_text('{"a": {"b": "c"}}', 'a', 'b')
jsonb_extract_path_text('{"a": [5]}', 'a', '0')
jsonb_extract_path('{"a": [5]}', 'a')

-- Identifiers, sizes and formats
format('%s, %I, %L, %L, 100%%', 1, 'A b', 'it''s', null)
format('%I', null)
format('%s %s', 1)
quote_ident('select') || quote_ident('plain_1') || quote_ident('Mixed')
parse_ident('"A b".C')
parse_ident('a b')
pg_size_pretty(10239::bigint) || pg_size_pretty(10240::bigint) || pg_size_pretty(-10485247::bigint) || pg_size_pretty(10485248::bigint)

-- Types with modifiers, the catalog's types, and spellings of dates
'ab'::char(4)
'abcdef'::char(4) || '|'
'ab'::char(4) || '|'
'ab'::char(4) = 'ab '::char(3)
'abc'::varchar(2)
repeat('x', 70)::name
'abc'::"char"
(-1)::oid
4294967295::oid::int
(-1)::bigint::oid
('x' || md5('a'))::bit(64)::bigint
('x' || left(md5('a'), 8))::bit(32)::int
(-5)::bit(40)
'x1g'::bit(8)
9223372036854775807::numeric(65, 0) + 1
1250::numeric(3, -2)
12345::numeric(3, -1)
'2026-01-01 10:00:00.5'::timestamp(0)
'10:00:00.126'::time(2)
interval '+00:00' hour to minute
interval '1:30' minute to second
interval '1.5' second
'01/02/2026'::date
'260105'::date
'2026.032'::date
'2026-01-05 10:00+16'::timestamptz

-- Rarer spellings of dates and intervals
interval 'P00010203T040506', interval 'PT1:2', interval 'P1-2'
timestamp '2026.032 101112'
to_date('1 Mon 2020', 'D Dy YYYY')
to_timestamp('2026 +03', 'YYYY OF')
