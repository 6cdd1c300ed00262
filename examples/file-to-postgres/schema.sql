create table orders (
  id bigint generated always as identity primary key,
  order_id text not null unique,
  email text not null,
  total_cents bigint not null
);
