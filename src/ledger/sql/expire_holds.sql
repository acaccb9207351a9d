-- Expires a sale's unpaid holds, looking at no more than `most` orders so that its buyers are never
-- kept waiting for long. Returns whether more are due, or null if a lock was in the way.
--
-- All of a sale's holds are equally long, so they expire in the order of their numbers.
create or replace function expire_holds(wait boolean, sale_slug text, most bigint) returns boolean
language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set jit = off
as $$
declare
    sale    sales;
    through bigint;
    freed   bigint;
begin
    if not lock_sale(sale_slug, wait) then
        return null;
    end if;
    select * into sale from sales where id = sale_slug and next_expiry <= now();
    if not found then
        return false;
    end if;

    select coalesce(min(number) filter (where expires_at > now()) - 1, max(number), sale.last_number)
    into through
    from orders
    where sale_id = sale_slug and number > 0
      and number between sale.expired_through + 1 and sale.expired_through + most;

    -- Another program may have locked one of the orders. Other sales share this call, and go on.
    set local lock_timeout = '20ms';
    with expired as (
        update orders set status = 'expired'
        where sale_id = sale_slug and number > 0
          and number between sale.expired_through + 1 and through and status = 'reserved'
        returning quantity
    )
    select coalesce(sum(quantity), 0) into freed from expired;

    update sales
    set sold = sold - freed,
        returned = returned + freed,
        -- If this server dies before the gate has the freed units, another must notice.
        watched = watched or freed > 0 and epoch is not null,
        expired_through = through,
        next_expiry = (select expires_at from orders
                       where sale_id = sale_slug and number > 0 and number = through + 1)
    where id = sale_slug
    returning * into sale;
    return coalesce(sale.next_expiry <= now(), false);
exception when lock_not_available then
    return null;
end $$;
