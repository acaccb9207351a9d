-- Decides batches of purchases, of any sales, and writes their orders. Returns a row for each batch.
--
-- This is a function because each of its statements takes a new snapshot, and so sees what was
-- committed just before it got a sale's row. And a server that freezes cannot keep that row locked,
-- as it could in a transaction of several round trips.
--
-- Most batches bring a claim on units from the gate, the sale's counter in Redis. A claim is void if
-- the gate has been rebuilt since, which raises the sale's epoch. A sale with the guard on also
-- refuses a claimed unit that does not exist, as a Redis that lost data may give one twice.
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
    newest bigint,                   -- the number of the batch's last order
    decided_at timestamptz, held_until timestamptz,
    outdated boolean, units_returned bigint, guard_refused bigint, sale_epoch bigint
)
language plpgsql
-- Together these keep the plans on the indexes, whatever the statistics say of a young sale.
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off
set jit = off
as $$
declare
    -- For each sale.
    all_sales  sales[];
    changed    sales[];
    -- For each purchase.
    units_held bigint[];             -- by its buyer, before this call
    key_orders uuid[];               -- the order that its key made before this call
    numbers    bigint[] := array_fill(0::bigint, array[cardinality(ids)]);  -- of its order, or 0
    units_got  bigint[] := numbers;  -- by its buyer, in this call
    key_uses   bigint[] := numbers;  -- 1 once its key has made an order in this call
    -- For the batch that is being decided.
    sale       sales;
    allowed    bigint;
    remaining  bigint;
    repeats    uuid[];
    decision   text;
begin
    -- 1. Lock the rows. One that is locked already stays null here, so it delays no other sale.
    if wait then
        perform lock_sale(sale_ids[1], wait);
    end if;
    all_sales := array(
        select (select s from sales s where id = sale_ids[n] and (may_sell[n] or ends_at < now())
                for no key update skip locked)
        from generate_subscripts(sale_ids, 1) as n);

    -- Buyers who got nothing at the gate need no lock, so the crowd never queues for the row. A
    -- commit that is still in flight saw the same stock and orders as they do. But it saw an earlier
    -- clock, and so only a call that has the row may say 'ended'.
    if false = any (may_sell) then
        all_sales := array(
            select coalesce(all_sales[n], (
                select s from sales s
                where id = sale_ids[n] and not may_sell[n] and coalesce(ends_at >= now(), true)))
            from generate_subscripts(sale_ids, 1) as n);
    end if;
    decided_at := clock_timestamp();

    -- 2. Look up earlier orders. A buyer who is known to have none (null) has no keys either.
    units_held := array(
        select case when (all_sales[purchase_sales[n]]).per_buyer_limit is null then 0 else (
            select sum(case when status in ('reserved', 'paid') then quantity::int else 0 end)
            from orders where sale_id = sale_ids[purchase_sales[n]] and buyer = buyers[n]) end
        from generate_subscripts(ids, 1) as n);
    if array_remove(units_held, null) <> '{}' then
        key_orders := array(
            select (select id from orders
                    where units_held[n] is not null and sale_id = sale_ids[purchase_sales[n]]
                      and buyer = buyers[n] and key = keys[n])
            from generate_subscripts(ids, 1) as n);
    end if;

    -- 3. Decide each purchase, in the order of arrival.
    for b in 1 .. cardinality(batch_sales) loop
        sale := all_sales[batch_sales[b]];
        outdated := coalesce(claim_epochs[b] <> sale.epoch, seen_versions[b] <> sale.version, false);
        remaining := sale.stock - sale.sold;
        allowed := case when outdated then 0 else coalesce(allowances[b], remaining) end;
        newest := sale.last_number;
        held_until := decided_at + sale.hold_seconds * interval '1 second';
        sale_epoch := sale.epoch;
        guard_refused := 0;
        repeats := null;
        repeated_orders := null;

        -- Skip a batch that is past its deadline, since its buyers may have been told no by now. Skip
        -- one whose sale ended during this very call, or is locked by another transaction.
        decisions := null;
        if decided_at > deadlines[b] or sale.ends_at between now() and decided_at
           or sale.id is null and sale_exists(sale_ids[batch_sales[b]]) then
            return next;
            continue;
        end if;

        decisions := '{}';
        for n in coalesce(last_purchases[b - 1], 0) + 1 .. last_purchases[b] loop
            decision := case
                when sale.created_at is distinct from sale_created_ats[b] then 'gone'
                when key_orders[n] is not null then 'repeat'
                when key_uses[key_slots[n]] > 0 then 'retry'  -- and then be a repeat
                when decided_at < sale.starts_at then 'not_started'
                when decided_at >= sale.ends_at then 'ended'
                when coalesce(units_held[n], 0) + units_got[buyer_slots[n]] + quantities[n]
                     > sale.per_buyer_limit then 'limit_reached'
                when quantities[n] <= least(allowed, remaining) then 'created'
                -- With the guard off, a claimed unit is sold even if the ledger has none.
                when quantities[n] <= allowed and not sale.guard and claim_epochs[b] is not null
                    then 'created'
                when remaining <= 0 then 'sold_out'
                when remaining < quantities[n] then 'not_enough_stock'
                else 'retry'  -- the units exist, but this batch has no right to them
            end;
            decisions := array_append(decisions, decision);

            if decision = 'created' then
                newest := newest + 1;
                numbers[n] := newest;
                key_uses[key_slots[n]] := 1;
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
        units_returned := case when claim_epochs[b] = sale.epoch then allowed else 0 end;
        if newest > sale.last_number or units_returned > 0 then
            sale.sold := sale.stock - remaining;
            sale.last_number := newest;
            sale.version := sale.version + 1;
            sale.lowest_stock := least(sale.lowest_stock, coalesce(gate_stocks[b], remaining));
            sale.next_expiry := coalesce(sale.next_expiry, held_until);
            sale.returned := sale.returned + units_returned;
            sale.guard_refusals := sale.guard_refusals + guard_refused;
            all_sales[batch_sales[b]] := sale;
            changed[batch_sales[b]] := sale;
        end if;
        return next;
    end loop;

    -- 4. Write the orders, and the sales' new totals.
    if changed is not null then
        insert into orders (id, number, quantity, created_at, expires_at, sale_id, buyer, key, status)
        select ids[n], numbers[n], quantities[n], decided_at,
               decided_at + (all_sales[purchase_sales[n]]).hold_seconds * interval '1 second',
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
