-- Whether one turn serves everyone who waits. Stored sales go on as their strategy always did.
alter table sales add batch boolean not null default true;
update sales set batch = false where strategy in ('no-lock', 'lost-update');

drop view sale_states;
create view sale_states as
select id, name, price_cents, usual_price_cents, picture, listed, strategy, guard, batch,
       per_buyer_limit, hold_seconds, starts_at, ends_at, created_at, now(),
       stock, stock - sold as available, sold - paid as reserved, paid, last_number as orders,
       case when now() < starts_at then 'upcoming'
            when now() >= ends_at  then 'ended'
            when sold < stock      then 'live'
            when paid < sold       then 'all_held'
            else 'sold_out'
       end as state
from sales;

alter table pulse rename to stats;
alter index pulse_of_sales rename to stats_of_sales;

-- The functions are in src/ledger/sql/. A server installs them when their text differs from this.
create table installed_functions (source text not null);

drop function record_orders, close_orders, expire_holds, change_sale, delete_sale, next_epoch;
drop type outcome;
