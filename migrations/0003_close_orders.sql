-- Pays or cancels a batch of orders, each for its buyer (null: for the operator), and returns the
-- orders as they now are. An order whose hold has run out expires instead, so that a payment and
-- an expiry never both win. Of two changes to one order, the first wins.
create function close_orders(ids uuid[], buyers text[], statuses text[]) returns setof orders
language plpgsql
set lock_timeout = '2s'
set plan_cache_mode = force_generic_plan set enable_seqscan = off set jit = off
as $$
declare
    closed_at timestamptz;
begin
    perform from sales
    where id = any (array(select distinct sale_id from orders where id = any (ids)))
    order by id for no key update;
    closed_at := clock_timestamp();

    with wanted as (
        select distinct on (w.id) w.id, w.status
        from unnest(ids, buyers, statuses) with ordinality as w (id, buyer, status, position)
        where w.buyer is null or w.buyer = (select buyer from orders where id = w.id)
        order by w.id, w.position
    ), closed as (
        update orders o
        set status = case when closed_at < o.expires_at then w.status else 'expired' end
        from wanted w
        where o.id = any (ids) and o.id = w.id and o.status = 'reserved'
        returning o.sale_id, o.status, o.quantity
    ), totals as (
        select sale_id,
               coalesce(sum(quantity) filter (where status = 'paid'), 0) as paid,
               coalesce(sum(quantity) filter (where status <> 'paid'), 0) as freed
        from closed group by sale_id
    )
    update sales s
    set paid = s.paid + t.paid, sold = s.sold - t.freed, returned = s.returned + t.freed
    from totals t where s.id = t.sale_id;

    return query select * from orders where id = any (ids);
end $$;

-- Expires a sale's unpaid holds, looking at no more than `most` orders so that its buyers are
-- never kept waiting for long. Returns whether more are due.
create function expire_holds(sale_slug text, most bigint) returns boolean
language plpgsql
set lock_timeout = '2s'
set plan_cache_mode = force_generic_plan set enable_seqscan = off set jit = off
as $$
declare
    sale    sales;
    through bigint;
    freed   bigint;
begin
    select * into sale from sales where id = sale_slug and next_expiry <= now() for no key update;
    if not found then
        return false;
    end if;

    select coalesce(min(number) filter (where expires_at > now()) - 1, max(number), sale.last_number)
    into through
    from orders
    where sale_id = sale_slug and number > 0
      and number between sale.expired_through + 1 and sale.expired_through + most;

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
        expired_through = through,
        next_expiry = (select expires_at from orders
                       where sale_id = sale_slug and number > 0 and number = through + 1)
    where id = sale_slug
    returning * into sale;
    return coalesce(sale.next_expiry <= now(), false);
end $$;
