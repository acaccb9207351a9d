create type outcome as enum (
    'created', 'repeat', 'not_started', 'ended', 'limit_reached', 'sold_out', 'not_enough_stock',
    'try_again'  -- the units exist, but this call has no right to them
);

-- Decides a batch of purchases of one sale, in order, and writes the orders. Returns no row if
-- the sale is gone.
--
-- This is a function because each of its statements takes a new snapshot, and so sees what was
-- committed while it waited for the sale's row; and because a server that freezes cannot keep
-- that row locked, as it could in a transaction of several round trips.
create function record_orders(
    sale_slug text, sale_created_at timestamptz,
    -- How many units the call may sell (null: all that are left), and what it rests on.
    allowed bigint, claim_epoch bigint, gate_stock bigint, seen_version bigint,
    -- The purchases. The last two give the position of the batch's first purchase with the same
    -- buyer, and with the same buyer and key.
    ids uuid[], buyers text[], keys text[], quantities bigint[], buyer_slots int[], key_slots int[]
) returns table (
    outcomes outcome[], order_ids uuid[], first_number bigint,
    ordered_at timestamptz, held_until timestamptz,
    outdated boolean, unused bigint, guard_refused bigint, sale_epoch bigint, sale_returned bigint
)
language plpgsql
set lock_timeout = '2s'
-- Together these keep the plans on the indexes, whatever the statistics say of a young sale.
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off
set jit = off
as $$
declare
    sale     sales;
    purchase record;
    decision outcome;
    guarded  boolean;
    remaining bigint;
    newest   bigint;
    numbers  bigint[] := array_fill(null::bigint, array[cardinality(ids)]);
    bought   bigint[] := array_fill(0::bigint, array[cardinality(ids)]);  -- by buyer slot
begin
    -- A batch that the gate turned away only reads, so the crowd never queues for the row.
    if allowed = 0 then
        select * into sale from sales where id = sale_slug;
    else
        select * into sale from sales where id = sale_slug for no key update;
    end if;
    if sale.created_at is distinct from sale_created_at then
        return;
    end if;

    remaining := sale.stock - sale.sold;
    outdated := coalesce(claim_epoch <> sale.epoch, seen_version <> sale.version, false);
    unused := case when outdated then 0 else coalesce(allowed, remaining) end;
    guarded := sale.guard and sale.epoch is not null;
    guard_refused := 0;
    newest := sale.last_number;
    first_number := newest + 1;
    ordered_at := clock_timestamp();
    held_until := ordered_at + sale.hold_seconds * interval '1 second';
    outcomes := '{}';
    order_ids := array_fill(null::uuid, array[cardinality(ids)]);

    for purchase in
        select p.position::int, p.quantity, p.buyer_slot, p.key_slot,
               coalesce(earlier.units, 0) as held,
               -- A buyer who is known to have no orders has no keys either.
               case when earlier.units is not null or sale.per_buyer_limit is null then
                   (select o.id from orders o
                    where o.sale_id = sale_slug and o.buyer = p.buyer and o.key = p.key)
               end as same_key
        from unnest(buyers, keys, quantities, buyer_slots, key_slots)
                 with ordinality as p (buyer, key, quantity, buyer_slot, key_slot, position),
             lateral (
                 select sum(case when o.status in ('reserved', 'paid') then o.quantity::int else 0 end)
                 from orders o
                 where o.sale_id = sale_slug and o.buyer = p.buyer
                   and sale.per_buyer_limit is not null
             ) as earlier (units)
    loop
        decision := case
            when coalesce(purchase.same_key, order_ids[purchase.key_slot]) is not null
                then 'repeat'::outcome
            when ordered_at < sale.starts_at then 'not_started'
            when ordered_at >= sale.ends_at then 'ended'
            when purchase.held + bought[purchase.buyer_slot] + purchase.quantity > sale.per_buyer_limit
                then 'limit_reached'
            when purchase.quantity <= unused and (purchase.quantity <= remaining or not guarded)
                then 'created'
            when remaining <= 0 then 'sold_out'
            when remaining < purchase.quantity then 'not_enough_stock'
            else 'try_again'
        end;
        outcomes[purchase.position] := decision;

        if decision = 'created' then
            newest := newest + 1;
            numbers[purchase.position] := newest;
            order_ids[purchase.position] := ids[purchase.position];
            order_ids[purchase.key_slot] := ids[purchase.position];
            bought[purchase.buyer_slot] := bought[purchase.buyer_slot] + purchase.quantity;
            unused := unused - purchase.quantity;
            remaining := remaining - purchase.quantity;
        elsif decision = 'repeat' then
            order_ids[purchase.position] := coalesce(purchase.same_key, order_ids[purchase.key_slot]);
        elsif decision in ('sold_out', 'not_enough_stock') and purchase.quantity <= unused then
            guard_refused := guard_refused + 1;
        end if;
    end loop;

    if newest > sale.last_number then
        insert into orders (id, number, quantity, created_at, expires_at, sale_id, buyer, key, status)
        select p.id, p.number, p.quantity, ordered_at, held_until, sale_slug, p.buyer, p.key, 'reserved'
        from unnest(ids, numbers, quantities, buyers, keys) as p (id, number, quantity, buyer, key)
        where p.number is not null;
        sale.next_expiry := coalesce(sale.next_expiry, held_until);
    end if;

    -- Only a gate lends units that have to go back.
    if claim_epoch is null then
        unused := 0;
    end if;
    if newest > sale.last_number or unused > 0 then
        update sales
        set sold = stock - remaining,
            last_number = newest,
            version = version + 1,
            lowest_stock = least(lowest_stock, coalesce(gate_stock, remaining)),
            next_expiry = sale.next_expiry,
            returned = returned + unused,
            guard_refusals = guard_refusals + guard_refused,
            watched = epoch is not null,
            active_at = ordered_at
        where id = sale_slug;
    end if;
    sale_epoch := sale.epoch;
    sale_returned := sale.returned + unused;
    return next;
end $$;
