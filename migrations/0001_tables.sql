-- Every change to a sale or to its orders locks the sale's row first, so the totals in that row
-- always agree with the orders, and no two writers can deadlock.
create table sales (
    id                text collate "C" primary key,
    name              text not null,
    price_cents       bigint not null,
    usual_price_cents bigint,
    picture           text,
    listed            boolean not null,
    strategy          text not null,
    guard             boolean not null,
    per_buyer_limit   bigint,
    hold_seconds      bigint not null,
    starts_at         timestamptz not null,
    ends_at           timestamptz,
    created_at        timestamptz not null default now(),

    stock             bigint not null,
    sold              bigint not null default 0,  -- units in reserved and paid orders
    paid              bigint not null default 0,
    last_number       bigint not null default 0,  -- of the newest order
    version           bigint not null default 0,  -- rises whenever fewer units may be left
    lowest_stock      bigint not null,

    -- All of a sale's holds are equally long, so they expire in the order of their numbers.
    expired_through   bigint not null default 0,
    next_expiry       timestamptz,

    epoch             bigint,                     -- of the gate; null for a strategy without one
    returned          bigint not null default 0,  -- units ever owed back to the gate
    guard_refusals    bigint not null default 0,
    rebuilds          bigint not null default 0,
    watched           boolean not null,           -- whether the sweeper looks at the gate
    active_at         timestamptz not null default now()
) with (fillfactor = 50);

create index sales_listed on sales (created_at, id) where listed;
create index sales_watched on sales (id) where watched;
create index sales_with_holds on sales (next_expiry) where next_expiry is not null;

-- A sale as its users see it.
create view sale_states as
select id, name, price_cents, usual_price_cents, picture, listed, strategy, guard,
       per_buyer_limit, hold_seconds, starts_at, ends_at, created_at, now(),
       stock, stock - sold as available, sold - paid as reserved, paid, last_number as orders,
       case when now() < starts_at then 'upcoming'
            when now() >= ends_at  then 'ended'
            when sold < stock      then 'live'
            when paid < sold       then 'all_held'
            else 'sold_out'
       end as state
from sales;

-- There is no foreign key to sales: it costs a sixth of the order rate, and only a function that
-- holds the sale's row writes here.
create table orders (
    id         uuid primary key,
    number     bigint not null,  -- 1, 2, 3... within the sale
    quantity   bigint not null,
    created_at timestamptz not null,
    expires_at timestamptz not null,
    sale_id    text collate "C" not null,
    buyer      text collate "C" not null,
    key        text collate "C",
    status     text not null     -- reserved, paid, cancelled or expired
);

create unique index orders_once_per_key on orders (sale_id, buyer, key);
-- Every number is above 0. The condition hides this index from queries that do not repeat it:
-- while a sale is young, the planner would otherwise use it to look for one buyer's orders.
create unique index orders_in_sequence on orders (sale_id, number) where number > 0;
create index orders_of_guests on orders (buyer, id) where buyer like 'guest-%';

-- Signs cookies. It lives here so that every server has the same one.
create table cookie_secret as select gen_random_uuid()::text || gen_random_uuid()::text as secret;
