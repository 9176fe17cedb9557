-- The demo's shop, and a login for Pactgate that can only read it.
CREATE TABLE customers (
  id bigint PRIMARY KEY, name text, email text, born date, card text, region text, disputed boolean
);
CREATE TABLE orders (
  id bigint PRIMARY KEY, customer_id bigint REFERENCES customers, placed date, total numeric(10, 2),
  region text
);
CREATE TABLE partner_regions (partner text, region text);

\copy customers FROM '../demo/data/customers.csv' (FORMAT csv, HEADER)
\copy orders FROM '../demo/data/orders.csv' (FORMAT csv, HEADER)
\copy partner_regions FROM '../demo/data/partner_regions.csv' (FORMAT csv, HEADER)

CREATE ROLE shop_reader LOGIN PASSWORD :'password';
GRANT SELECT ON customers, orders, partner_regions TO shop_reader;

-- Nobody else may connect, so every client has to come through Pactgate.
REVOKE CONNECT ON DATABASE shop FROM PUBLIC;
GRANT CONNECT ON DATABASE shop TO shop_reader;
