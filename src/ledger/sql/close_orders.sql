-- Pays or cancels a batch of orders, each for its buyer (null: for the operator), and returns the
-- orders as they now are. An order whose hold has run out expires instead, so that a payment and
-- an expiry never both win. Of two changes to one order, the first wins.
--
-- An order is skipped if another transaction has locked it or its sale. With `wait`, all the orders
-- are of one sale, and the call waits for that sale's row.
create or replace function close_orders(wait boolean, ids uuid[], buyers text[], statuses text[])
returns table (latest orders, skipped boolean)
language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set jit = off
as $$
declare
    locked_sales text[];
    locked       uuid[];
    closed_at    timestamptz;
begin
    locked_sales := array(
        select sale_id from (select distinct sale_id from orders where id = any (ids)) as named
        where lock_sale(sale_id, wait));
    locked := array(
        select id from orders
        where id = any (ids) and array_position(locked_sales, sale_id) is not null
        for no key update skip locked);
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
        where o.id = any (locked) and o.id = w.id and o.status = 'reserved'
        returning o.sale_id, o.status, o.quantity
    ), totals as (
        select sale_id,
               coalesce(sum(quantity) filter (where status = 'paid'), 0) as paid,
               coalesce(sum(quantity) filter (where status <> 'paid'), 0) as freed
        from closed group by sale_id
    )
    update sales s
    set paid = s.paid + t.paid, sold = s.sold - t.freed, returned = s.returned + t.freed,
        -- If this server dies before the gate has the freed units, another must notice.
        watched = s.watched or t.freed > 0 and s.epoch is not null
    from totals t where s.id = t.sale_id;

    return query select o, o.id <> all (locked) from orders o where o.id = any (ids);
end $$;
