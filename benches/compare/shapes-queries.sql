-- Lookup in a view
select member_id, fee from open_loan where id = 101

-- Join to a view
select m.handle, o.id, o.fee from member m join open_loan o on o.member_id = m.id where m.id = 27

-- Lookup by an index on `upper`
select id, born from member where upper(handle) = 'READER-27'

-- `EXISTS` over an expression
select sum(fee) from loan where exists (select 1 from member where cast(member.id as text) = ticket)

-- `NOT EXISTS` over an expression
select sum(fee) from loan where not exists (select 1 from member where member.id = ticket::integer)

-- `IN` over an expression
select max(lent) from loan where cast(ticket as integer) in (select id from member where id > 10)

-- Join on a cast to text
select branch, count(*) from loan join member on ticket = cast(member.id as text) group by branch

-- Join on a cast from text
select branch, count(*) from loan join member on cast(ticket as integer) = member.id group by branch

-- Join on `lower`
select max(handle) from loan join member on lower(handle) = 'reader-' || ticket

-- Join on a masked column
select min(born), sum(fee) from loan join member using (phone)

-- Outer join on `coalesce`
select branch, sum(fee) from loan left join member on coalesce(member_id, -1) = member.id group by 1

-- Join on arithmetic
select max(later.lent - earlier.lent)
from loan earlier join loan later on later.id - 2 = earlier.id

-- Join on a truncated time
select month, sum(fee)
from generate_series(timestamp '2022-01-01', timestamp '2023-12-01', interval '1 month') month
  left join loan on month = date_trunc('month', lent)
group by month

-- Three channels, as in TPC-DS Q78
with desk as (
  select year, title, buyer, sum(copies) as copies, sum(price) as paid
  from desk_sale s left join desk_refund r on r.receipt = s.receipt and r.line = s.line
    join calendar on calendar.day = s.day
  where r.receipt is null group by year, title, buyer
), post as (
  select year, title, buyer, sum(copies) as copies, sum(price) as paid
  from post_sale s left join post_refund r on r.receipt = s.receipt and r.line = s.line
    join calendar on calendar.day = s.day
  where r.receipt is null group by year, title, buyer
), web as (
  select year, title, buyer, sum(copies) as copies, sum(price) as paid
  from web_sale s left join web_refund r on r.receipt = s.receipt and r.line = s.line
    join calendar on calendar.day = s.day
  where r.receipt is null group by year, title, buyer
)
select desk.title, desk.buyer, desk.paid,
  coalesce(post.paid, 0) + coalesce(web.paid, 0) as elsewhere,
  round(desk.copies / (coalesce(post.copies, 0) + coalesce(web.copies, 0)), 2) as share
from desk
  left join post on post.year = desk.year and post.title = desk.title and post.buyer = desk.buyer
  left join web on web.year = desk.year and web.title = desk.title and web.buyer = desk.buyer
where desk.year = 2022 and (coalesce(post.copies, 0) > 0 or coalesce(web.copies, 0) > 0)
order by desk.title, desk.buyer, share
limit 100
