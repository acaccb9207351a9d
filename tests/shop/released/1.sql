-- A database that version 0.1.0 wrote (migrations 1 to 6), as pg_dump gives it. Never edit it.
SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

CREATE TYPE public.outcome AS ENUM (
    'created',
    'repeat',
    'not_started',
    'ended',
    'limit_reached',
    'sold_out',
    'not_enough_stock',
    'try_again'
);

CREATE FUNCTION public.change_sale(sale_slug text, new_name text, new_stock bigint, new_start timestamp with time zone, change_end boolean, new_end timestamp with time zone) RETURNS text
    LANGUAGE plpgsql
    SET lock_timeout TO '2s'
    AS $$
declare
    sale sales;
begin
    select * into sale from sales where id = sale_slug for no key update;
    if not change_end then
        new_end := sale.ends_at;
    end if;

    if sale.id is null then
        return 'not_found';
    elsif new_stock <> sale.stock and new_stock < sale.sold then
        return 'stock_below_sold';
    elsif new_start >= new_end then
        return 'ends_before_start';
    end if;

    update sales
    set name = coalesce(new_name, name),
        starts_at = coalesce(new_start, least(starts_at, new_end)),
        ends_at = new_end
    where id = sale_slug;

    -- A new epoch voids every claim on the old stock.
    update sales
    set stock = new_stock,
        version = version + 1,
        lowest_stock = least(lowest_stock, new_stock - sold),
        epoch = case when epoch is not null then next_epoch(epoch) end,
        watched = epoch is not null,
        active_at = now()
    where id = sale_slug and new_stock is not null;
    return 'changed';
end $$;

SET default_tablespace = '';

SET default_table_access_method = heap;

CREATE TABLE public.orders (
    id uuid NOT NULL,
    number bigint NOT NULL,
    quantity bigint NOT NULL,
    created_at timestamp with time zone NOT NULL,
    expires_at timestamp with time zone NOT NULL,
    sale_id text NOT NULL COLLATE pg_catalog."C",
    buyer text NOT NULL COLLATE pg_catalog."C",
    key text COLLATE pg_catalog."C",
    status text NOT NULL
);

CREATE FUNCTION public.close_orders(ids uuid[], buyers text[], statuses text[]) RETURNS SETOF public.orders
    LANGUAGE plpgsql
    SET lock_timeout TO '2s'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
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

CREATE TABLE public.sales (
    id text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL,
    price_cents bigint NOT NULL,
    usual_price_cents bigint,
    picture text,
    listed boolean NOT NULL,
    strategy text NOT NULL,
    guard boolean NOT NULL,
    per_buyer_limit bigint,
    hold_seconds bigint NOT NULL,
    starts_at timestamp with time zone NOT NULL,
    ends_at timestamp with time zone,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    stock bigint NOT NULL,
    sold bigint DEFAULT 0 NOT NULL,
    paid bigint DEFAULT 0 NOT NULL,
    last_number bigint DEFAULT 0 NOT NULL,
    version bigint DEFAULT 0 NOT NULL,
    lowest_stock bigint NOT NULL,
    expired_through bigint DEFAULT 0 NOT NULL,
    next_expiry timestamp with time zone,
    epoch bigint,
    returned bigint DEFAULT 0 NOT NULL,
    guard_refusals bigint DEFAULT 0 NOT NULL,
    rebuilds bigint DEFAULT 0 NOT NULL,
    watched boolean NOT NULL,
    active_at timestamp with time zone DEFAULT now() NOT NULL,
    open_until timestamp with time zone GENERATED ALWAYS AS (
CASE
    WHEN (paid < stock) THEN COALESCE(ends_at, 'infinity'::timestamp with time zone)
    ELSE '-infinity'::timestamp with time zone
END) STORED
)
WITH (fillfactor='50');

CREATE FUNCTION public.delete_sale(sale_slug text) RETURNS void
    LANGUAGE sql
    BEGIN ATOMIC
 DELETE FROM public.sales
   WHERE ((sales.id = delete_sale.sale_slug) AND (NOT sales.listed));
 DELETE FROM public.orders
   WHERE ((orders.sale_id = delete_sale.sale_slug) AND (NOT (EXISTS ( SELECT
            FROM public.sales
           WHERE (sales.id = delete_sale.sale_slug)))));
END;

CREATE FUNCTION public.expire_holds(sale_slug text, most bigint) RETURNS boolean
    LANGUAGE plpgsql
    SET lock_timeout TO '2s'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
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

CREATE FUNCTION public.next_epoch(epoch bigint) RETURNS bigint
    LANGUAGE sql
    RETURN GREATEST((epoch + 1), ((EXTRACT(epoch FROM clock_timestamp()) * (1000)::numeric))::bigint);

CREATE FUNCTION public.record_orders(sale_slug text, sale_created_at timestamp with time zone, allowed bigint, claim_epoch bigint, gate_stock bigint, seen_version bigint, ids uuid[], buyers text[], keys text[], quantities bigint[], buyer_slots integer[], key_slots integer[]) RETURNS TABLE(outcomes public.outcome[], order_ids uuid[], first_number bigint, ordered_at timestamp with time zone, held_until timestamp with time zone, outdated boolean, unused bigint, guard_refused bigint, sale_epoch bigint, sale_returned bigint)
    LANGUAGE plpgsql
    SET lock_timeout TO '2s'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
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

CREATE TABLE public._sqlx_migrations (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone DEFAULT now() NOT NULL,
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL
);

CREATE TABLE public.cookie_secret (
    secret text
);

CREATE TABLE public.nicknames (
    guest text NOT NULL COLLATE pg_catalog."C",
    nickname text NOT NULL
);

CREATE VIEW public.named_orders AS
 SELECT id,
    number,
    quantity,
    created_at,
    expires_at,
    sale_id,
    buyer,
    key,
    status,
    ( SELECT nicknames.nickname
           FROM public.nicknames
          WHERE (nicknames.guest = orders.buyer)) AS nickname
   FROM public.orders;

CREATE UNLOGGED TABLE public.pulse (
    sale_id text NOT NULL COLLATE pg_catalog."C",
    second bigint NOT NULL,
    refusal text,
    answers bigint NOT NULL,
    units bigint NOT NULL,
    available bigint NOT NULL
);

CREATE VIEW public.sale_states AS
 SELECT id,
    name,
    price_cents,
    usual_price_cents,
    picture,
    listed,
    strategy,
    guard,
    per_buyer_limit,
    hold_seconds,
    starts_at,
    ends_at,
    created_at,
    now() AS now,
    stock,
    (stock - sold) AS available,
    (sold - paid) AS reserved,
    paid,
    last_number AS orders,
        CASE
            WHEN (now() < starts_at) THEN 'upcoming'::text
            WHEN (now() >= ends_at) THEN 'ended'::text
            WHEN (sold < stock) THEN 'live'::text
            WHEN (paid < sold) THEN 'all_held'::text
            ELSE 'sold_out'::text
        END AS state
   FROM public.sales;

INSERT INTO public._sqlx_migrations VALUES
	(1, 'tables', '2027-01-04 17:21:39.199856+00', true, '\x0962611a23417cb9c9e05a86b638b92197d3fe662a46ed3f0103d70be7e2e4b5eb0d7501883bfa0a16a2b58b55afd329', 10493311),
	(2, 'record orders', '2027-01-04 17:21:39.211541+00', true, '\x9c8ca55a648b2fb20776f03ab1691c8c36ea8dfd1a7655033f0e8e9a6ad14fa86d0816f9eb929a3cb2db29987201ea32', 2770582),
	(3, 'close orders', '2027-01-04 17:21:39.214988+00', true, '\xdec017e22b3bad95956b0b5f8cca2f0b9f02bcd2e8c0ce87a878b3d86cae9cbd7eb1e12e98ecf4182106a902033bef67', 1298447),
	(4, 'change sale', '2027-01-04 17:21:39.216506+00', true, '\x1f133f0cdedf555b4ff2d4b65cefb6ef4d0f52dfa757dfad3b8549142c2068be522b7ae5454a91f5f6cff4341c30cdb3', 1485666),
	(5, 'storefront', '2027-01-04 17:21:39.218441+00', true, '\x7e9fbddddb271d932a9dea4491753a697a282cf14539a7b9c699e0c5907fb4f503d0c40a29c3a23f47f6271da6ef3229', 4567513),
	(6, 'pulse', '2027-01-04 17:21:39.223506+00', true, '\x1f0e6b2e25a8a5695cc754aa7e31f0494f31f7ff650921a6148d76b656bfe1b57f89a4698d1327bef9616af8a9039b17', 1745974);

INSERT INTO public.cookie_secret VALUES
	('34e4e037-f557-40c5-a66d-96c4ace2058f232a8cb4-bfbb-47c7-9410-2ae845b0269e');

INSERT INTO public.nicknames VALUES
	('guest-a49d881f56064e40b200d1bf5f09febe', '小明');

INSERT INTO public.orders VALUES
	('01a2e1b8-a87a-7170-b0ac-02925859618a', 1, 2, '2027-01-04 17:21:45.096844+00', '2027-01-04 17:31:45.096844+00', 'no-lock', '张三', 'first', 'paid'),
	('01a2e1b8-a89a-7395-aad1-0783567962bb', 2, 1, '2027-01-04 17:21:45.115047+00', '2027-01-04 17:31:45.115047+00', 'no-lock', 'bo', 'first', 'cancelled'),
	('01a2e1b8-a8b8-752e-8e19-0f8d15a17632', 1, 2, '2027-01-04 17:21:45.14492+00', '2027-01-04 17:31:45.14492+00', 'lost-update', '张三', 'first', 'paid'),
	('01a2e1b8-a8c2-701b-a486-f0c74aa919d6', 2, 1, '2027-01-04 17:21:45.155185+00', '2027-01-04 17:31:45.155185+00', 'lost-update', 'bo', 'first', 'cancelled'),
	('01a2e1b8-a8db-7047-9cd2-4ef90672b4a4', 1, 2, '2027-01-04 17:21:45.179513+00', '2027-01-04 17:31:45.179513+00', 'process-mutex', '张三', 'first', 'paid'),
	('01a2e1b8-a8e0-7132-9370-297a6ed07bad', 2, 1, '2027-01-04 17:21:45.184743+00', '2027-01-04 17:31:45.184743+00', 'process-mutex', 'bo', 'first', 'cancelled'),
	('01a2e1b8-a8ef-708c-8525-5b20bc927acd', 1, 2, '2027-01-04 17:21:45.200017+00', '2027-01-04 17:31:45.200017+00', 'redis-lock', '张三', 'first', 'paid'),
	('01a2e1b8-a8f5-732c-a6b1-849ba5f4e31f', 2, 1, '2027-01-04 17:21:45.205458+00', '2027-01-04 17:31:45.205458+00', 'redis-lock', 'bo', 'first', 'cancelled'),
	('01a2e1b8-a905-763a-8408-d36d75f2c14b', 1, 2, '2027-01-04 17:21:45.221373+00', '2027-01-04 17:31:45.221373+00', 'lua', '张三', 'first', 'paid'),
	('01a2e1b8-a90c-75db-8f81-d42227b04364', 2, 1, '2027-01-04 17:21:45.228726+00', '2027-01-04 17:31:45.228726+00', 'lua', 'bo', 'first', 'cancelled'),
	('01a2e1b8-a91d-758d-83db-1077d055fe14', 1, 2, '2027-01-04 17:21:45.24586+00', '2027-01-04 17:31:45.24586+00', 'db-optimistic', '张三', 'first', 'paid'),
	('01a2e1b8-a924-77ff-a178-c5acf9ffd16b', 2, 1, '2027-01-04 17:21:45.252501+00', '2027-01-04 17:31:45.252501+00', 'db-optimistic', 'bo', 'first', 'cancelled'),
	('01a2e1b8-a937-75a4-a265-303a06526daf', 1, 2, '2027-01-04 17:21:45.271225+00', '2027-01-04 17:31:45.271225+00', 'db-row-lock', '张三', 'first', 'paid'),
	('01a2e1b8-a93f-7267-9afe-4448b58eea81', 2, 1, '2027-01-04 17:21:45.279878+00', '2027-01-04 17:31:45.279878+00', 'db-row-lock', 'bo', 'first', 'cancelled'),
	('01a2e1b8-a94b-7678-9498-58487c1e010e', 1, 1, '2027-01-04 17:21:45.291623+00', '2027-01-04 17:21:46.291623+00', 'ended', 'ada', NULL, 'expired'),
	('01a2e1b8-a8a6-72f2-9312-bc2db3cebd32', 3, 1, '2027-01-04 17:21:45.126677+00', '2099-01-01 00:00:00+00', 'no-lock', 'ada', 'first', 'reserved'),
	('01a2e1b8-a8ce-7103-98ce-2463f170950d', 3, 1, '2027-01-04 17:21:45.166437+00', '2099-01-01 00:00:00+00', 'lost-update', 'ada', 'first', 'reserved'),
	('01a2e1b8-a8e8-7492-9886-6d19c5ba38b9', 3, 1, '2027-01-04 17:21:45.192701+00', '2099-01-01 00:00:00+00', 'process-mutex', 'ada', 'first', 'reserved'),
	('01a2e1b8-a8fd-7240-89f6-4e9036dae32c', 3, 1, '2027-01-04 17:21:45.213687+00', '2099-01-01 00:00:00+00', 'redis-lock', 'ada', 'first', 'reserved'),
	('01a2e1b8-a915-713d-b88a-59a77ce05a73', 3, 1, '2027-01-04 17:21:45.237591+00', '2099-01-01 00:00:00+00', 'lua', 'ada', 'first', 'reserved'),
	('01a2e1b8-a92b-7578-9960-f6820aff1254', 3, 1, '2027-01-04 17:21:45.259984+00', '2099-01-01 00:00:00+00', 'db-optimistic', 'ada', 'first', 'reserved'),
	('01a2e1b8-a943-7146-a7d2-1b92e33fb294', 3, 1, '2027-01-04 17:21:45.283786+00', '2099-01-01 00:00:00+00', 'db-row-lock', 'ada', 'first', 'reserved'),
	('01a2e1b8-b51e-7529-ae95-6383a38463d8', 4, 1, '2027-01-04 17:21:48.319001+00', '2099-01-01 00:00:00+00', 'lua', 'guest-a49d881f56064e40b200d1bf5f09febe', 'a3ac7b8c-a084-4111-8eeb-be65aa3b6748', 'reserved');

INSERT INTO public.sales VALUES
	('lost-update', '秒杀 lost-update', 1999, 4999, 'teapot', false, 'lost-update', false, 2, 600, '2020-01-01 00:00:00+00', NULL, '2027-01-04 17:21:45.131546+00', 5, 3, 2, 3, 3, 2, 0, '2099-01-01 00:00:00+00', 1799083305132, 1, 0, 0, true, '2027-01-04 17:21:45.166437+00', DEFAULT),
	('no-lock', '秒杀 no-lock', 1999, 4999, 'teapot', false, 'no-lock', false, 2, 600, '2020-01-01 00:00:00+00', NULL, '2027-01-04 17:21:45.07477+00', 5, 3, 2, 3, 3, 2, 0, '2099-01-01 00:00:00+00', 1799083305075, 1, 0, 0, true, '2027-01-04 17:21:45.126677+00', DEFAULT),
	('process-mutex', '秒杀 process-mutex', 1999, 4999, 'teapot', false, 'process-mutex', false, 2, 600, '2020-01-01 00:00:00+00', NULL, '2027-01-04 17:21:45.173213+00', 5, 3, 2, 3, 3, 2, 0, '2099-01-01 00:00:00+00', 1799083305173, 1, 0, 0, true, '2027-01-04 17:21:45.192701+00', DEFAULT),
	('ended', 'Ended', 0, NULL, NULL, true, 'lua', true, NULL, 1, '2020-01-01 00:00:00+00', '2021-01-01 00:00:00+00', '2027-01-04 17:21:45.28529+00', 1, 0, 0, 1, 1, 0, 1, NULL, 1799083305285, 1, 0, 0, true, '2027-01-04 17:21:45.291623+00', DEFAULT),
	('upcoming', 'Upcoming', 0, NULL, NULL, true, 'lua', true, 1, 600, '2099-01-01 00:00:00+00', NULL, '2027-01-04 17:21:48.300339+00', 1, 0, 0, 0, 0, 1, 0, NULL, 1799083308301, 0, 0, 0, true, '2027-01-04 17:21:48.300339+00', DEFAULT),
	('db-optimistic', '秒杀 db-optimistic', 1999, 4999, 'teapot', false, 'db-optimistic', true, 2, 600, '2020-01-01 00:00:00+00', NULL, '2027-01-04 17:21:45.242042+00', 5, 3, 2, 3, 3, 2, 0, '2099-01-01 00:00:00+00', NULL, 1, 0, 0, false, '2027-01-04 17:21:45.259984+00', DEFAULT),
	('redis-lock', '秒杀 redis-lock', 1999, 4999, 'teapot', true, 'redis-lock', true, 2, 600, '2020-01-01 00:00:00+00', NULL, '2027-01-04 17:21:45.194929+00', 5, 3, 2, 3, 3, 2, 0, '2099-01-01 00:00:00+00', 1799083305195, 1, 0, 0, true, '2027-01-04 17:21:45.213687+00', DEFAULT),
	('db-row-lock', '秒杀 db-row-lock', 1999, 4999, 'teapot', false, 'db-row-lock', true, 2, 600, '2020-01-01 00:00:00+00', NULL, '2027-01-04 17:21:45.262882+00', 5, 3, 2, 3, 3, 2, 0, '2099-01-01 00:00:00+00', NULL, 1, 0, 0, false, '2027-01-04 17:21:45.283786+00', DEFAULT),
	('lua', '秒杀 lua', 1999, 4999, 'teapot', true, 'lua', true, 2, 600, '2020-01-01 00:00:00+00', NULL, '2027-01-04 17:21:45.215945+00', 5, 4, 2, 4, 4, 1, 0, '2099-01-01 00:00:00+00', 1799083305216, 1, 0, 0, true, '2027-01-04 17:21:48.319001+00', DEFAULT);

ALTER TABLE ONLY public._sqlx_migrations
    ADD CONSTRAINT _sqlx_migrations_pkey PRIMARY KEY (version);

ALTER TABLE ONLY public.nicknames
    ADD CONSTRAINT nicknames_pkey PRIMARY KEY (guest);

ALTER TABLE ONLY public.orders
    ADD CONSTRAINT orders_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.sales
    ADD CONSTRAINT sales_pkey PRIMARY KEY (id);

CREATE UNIQUE INDEX orders_in_sequence ON public.orders USING btree (sale_id, number) WHERE (number > 0);

CREATE INDEX orders_of_guests ON public.orders USING btree (buyer, id) WHERE (buyer ~~ 'guest-%'::text);

CREATE UNIQUE INDEX orders_once_per_key ON public.orders USING btree (sale_id, buyer, key);

CREATE INDEX pulse_of_sales ON public.pulse USING btree (sale_id, second);

CREATE INDEX sales_listed ON public.sales USING btree (created_at, id) WHERE listed;

CREATE INDEX sales_open ON public.sales USING btree (open_until, created_at DESC) WHERE listed;

CREATE INDEX sales_watched ON public.sales USING btree (id) WHERE watched;

CREATE INDEX sales_with_holds ON public.sales USING btree (next_expiry) WHERE (next_expiry IS NOT NULL);
