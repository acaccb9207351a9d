create table nicknames (
    guest    text collate "C" primary key,
    nickname text not null
);

-- Lets the storefront find the open sales among any number of finished ones. An index on `paid`
-- itself would have to be rewritten at every payment; this value changes about once in a sale.
alter table sales add open_until timestamptz generated always as (
    case when paid < stock then coalesce(ends_at, 'infinity') else '-infinity' end
) stored;

create index sales_open on sales (open_until, created_at desc) where listed;

create view named_orders as
select orders.*, (select nickname from nicknames where guest = buyer) from orders;
