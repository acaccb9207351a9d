-- Decides batches of purchases, of any sales, and writes their orders. Returns a row for each batch.
--
-- This is a function because each of its statements takes a new snapshot, and so sees what was
-- committed just before it got a sale's row. And a server that freezes cannot keep that row locked,
-- as it could in a transaction of several round trips.
create or replace function record_orders(
    wait boolean,                    -- whether to wait for the row of the one sale

    -- One element for each sale.
    sale_ids text[],
    may_sell boolean[],              -- whether any of its batches is allowed a unit

    -- One element for each batch.
    batch_sales int[],               -- its sale's position in `sale_ids`
    sale_created_ats timestamptz[],  -- tells that sale from a later one with the same id
    deadlines timestamptz[],         -- when the server stops waiting for the answer
    allowances bigint[],             -- the units that it may sell; null for all that are left
    claim_epochs bigint[],           -- if the gate gave them: the gate's epoch,
    gate_stocks bigint[],            -- and the stock that was left there
    seen_versions bigint[],          -- if a read of the sale showed them: the version that was read
    last_purchases int[],            -- where its purchases end in the arrays below

    -- One element for each purchase, batch after batch.
    purchase_sales int[], ids uuid[], buyers text[], keys text[], quantities bigint[],
    buyer_slots int[],               -- the position of the first with the same sale and buyer
    key_slots int[]                  -- and of the first with the same sale, buyer and key
) returns table (
    decisions text[],                -- null if the batch was skipped: nothing was done for it
    repeated_orders text,            -- JSON, with the order of each 'repeat'
    first_number bigint, decided_at timestamptz, held_until timestamptz,
    outdated boolean, units_returned bigint, guard_refused bigint, sale_epoch bigint
)
language plpgsql
-- Together these keep the plans on the indexes, whatever the statistics say of a young sale.
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off
set jit = off
as $$
declare
    -- For each sale.
    all_sales   sales[];
    is_locked   boolean[];
    changed     sales[];
    hold_ends   timestamptz[];
    -- For each purchase: what its buyer and its key had before this call, and got in it.
    units_held  bigint[];
    key_orders  uuid[];
    units_got   bigint[] := array_fill(0::bigint, array[cardinality(ids)]);
    key_is_used boolean[] := array_fill(false, array[cardinality(ids)]);
    numbers     bigint[] := array_fill(0::bigint, array[cardinality(ids)]);  -- 0 is no order
    -- For the batch that is being decided.
    slot        int;
    sale        sales;
    is_gone     boolean;
    guarded     boolean;
    allowed     bigint;
    remaining   bigint;
    newest      bigint;
    repeats     uuid[];
    decision    text;
begin
    -- 1. Lock the rows. One that is locked already is skipped, so that it delays no other sale.
    --
    -- Buyers who got nothing at the gate need no lock, so the crowd never queues for the row: a
    -- commit that is still in flight saw the same stock and orders as they do. But it saw an earlier
    -- clock, so only a call that has the row may say 'ended'.
    if wait then
        perform lock_sale(sale_ids[1], wait);
    end if;
    select array_agg(locked.id is not null),
           array_agg(coalesce(locked.latest, (select s from sales s where s.id = sale_ids[n])))
    into is_locked, all_sales
    from generate_subscripts(sale_ids, 1) as n
    left join lateral (
        select s.id, s as latest from sales s
        where s.id = sale_ids[n] and (may_sell[n] or s.ends_at <= clock_timestamp())
        for no key update skip locked
    ) as locked on true;
    decided_at := clock_timestamp();

    -- 2. Look up the buyers' earlier orders. A buyer who is known to have none has no keys either.
    select array_agg(coalesce(earlier.units, 0)),
           array_agg(case when earlier.units is not null or earlier.is_unlimited then
               (select o.id from orders o
                where o.sale_id = sale_ids[purchase_sales[n]] and o.buyer = buyers[n] and o.key = keys[n])
           end)
    into units_held, key_orders
    from generate_subscripts(ids, 1) as n, lateral (
        select sum(case when o.status in ('reserved', 'paid') then o.quantity::int else 0 end),
               (all_sales[purchase_sales[n]]).per_buyer_limit is null
        from orders o
        where o.sale_id = sale_ids[purchase_sales[n]] and o.buyer = buyers[n]
          and (all_sales[purchase_sales[n]]).per_buyer_limit is not null
    ) as earlier (units, is_unlimited);

    -- 3. Decide each purchase, in the order of arrival.
    for b in 1 .. cardinality(batch_sales) loop
        slot := batch_sales[b];
        sale := all_sales[slot];
        is_gone := sale.created_at is distinct from sale_created_ats[b];
        outdated := coalesce(claim_epochs[b] <> sale.epoch, seen_versions[b] <> sale.version, false);
        guarded := sale.guard and sale.epoch is not null;
        remaining := sale.stock - sale.sold;
        allowed := case when outdated then 0 else coalesce(allowances[b], remaining) end;
        newest := sale.last_number;
        first_number := newest + 1;
        held_until := decided_at + sale.hold_seconds * interval '1 second';
        sale_epoch := sale.epoch;
        guard_refused := 0;
        units_returned := 0;
        decisions := '{}';
        repeats := null;
        repeated_orders := null;

        -- After its deadline, a batch's buyers may have repeated their requests and heard a no.
        if decided_at > deadlines[b] or sale.id is not null and not is_locked[slot]
                                        and (may_sell[slot] or decided_at >= sale.ends_at) then
            decisions := null;
            return next;
            continue;
        end if;

        for n in coalesce(last_purchases[b - 1], 0) + 1 .. last_purchases[b] loop
            decision := case
                when is_gone then 'gone'
                when key_orders[n] is not null then 'repeat'
                when key_is_used[key_slots[n]] then 'retry'  -- and then be a repeat
                when decided_at < sale.starts_at then 'not_started'
                when decided_at >= sale.ends_at then 'ended'
                when units_held[n] + units_got[buyer_slots[n]] + quantities[n] > sale.per_buyer_limit
                    then 'limit_reached'
                when quantities[n] <= allowed and (quantities[n] <= remaining or not guarded)
                    then 'created'
                when remaining <= 0 then 'sold_out'
                when remaining < quantities[n] then 'not_enough_stock'
                else 'retry'  -- the units exist, but this batch has no right to them
            end;
            decisions := array_append(decisions, decision);

            if decision = 'created' then
                newest := newest + 1;
                numbers[n] := newest;
                key_is_used[key_slots[n]] := true;
                units_got[buyer_slots[n]] := units_got[buyer_slots[n]] + quantities[n];
                allowed := allowed - quantities[n];
                remaining := remaining - quantities[n];
            elsif decision = 'repeat' then
                repeats := array_append(repeats, key_orders[n]);
            elsif quantities[n] <= allowed and decision in ('sold_out', 'not_enough_stock') then
                guard_refused := guard_refused + 1;
            end if;
        end loop;

        -- A repeat is a yes too, and its order's own commit may not have reached the replica. Locking
        -- the order makes this call a write, and so its commit waits for all earlier ones.
        if repeats is not null then
            perform from orders where id = any (repeats) for key share skip locked;
            repeated_orders := array_to_json(array(
                select (select o from orders o where o.id = repeated) from unnest(repeats) as repeated));
        end if;

        -- Only the gate lends units that have to go back.
        if claim_epochs[b] = sale.epoch then
            units_returned := allowed;
        end if;
        if newest > sale.last_number or units_returned > 0 then
            if newest > sale.last_number then
                sale.next_expiry := coalesce(sale.next_expiry, held_until);
                hold_ends[slot] := held_until;
            end if;
            sale.sold := sale.stock - remaining;
            sale.last_number := newest;
            sale.version := sale.version + 1;
            sale.lowest_stock := least(sale.lowest_stock, coalesce(gate_stocks[b], remaining));
            sale.returned := sale.returned + units_returned;
            sale.guard_refusals := sale.guard_refusals + guard_refused;
            all_sales[slot] := sale;
            changed[slot] := sale;
        end if;
        return next;
    end loop;

    -- 4. Write the orders, and the sales' new totals.
    if changed is not null then
        insert into orders (id, number, quantity, created_at, expires_at, sale_id, buyer, key, status)
        select ids[n], numbers[n], quantities[n], decided_at, hold_ends[purchase_sales[n]],
               sale_ids[purchase_sales[n]], buyers[n], keys[n], 'reserved'
        from generate_subscripts(ids, 1) as n
        where numbers[n] > 0;

        update sales s
        set sold = c.sold, last_number = c.last_number, version = c.version,
            lowest_stock = c.lowest_stock, next_expiry = c.next_expiry, returned = c.returned,
            guard_refusals = c.guard_refusals, watched = c.epoch is not null, active_at = decided_at
        from unnest(changed) as c
        where s.id = c.id and s.id = any (sale_ids);
    end if;
end $$;
