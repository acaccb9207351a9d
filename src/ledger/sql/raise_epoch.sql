-- Voids all of a sale's claims by starting a new epoch, so that its gate can be built anew. Returns
-- no row if the sale is locked.
--
-- `raised` is null if the epoch is no longer the one `seen`, or is so young that another
-- server is probably building its gate. It does so too for a repair of a sale without the guard,
-- whose gate is evidence. Bringing back the expired gate of an idle sale is no repair.
create or replace function raise_epoch(
    wait boolean, sale_slug text, seen bigint, gate_missing boolean, gate_lifetime bigint
) returns table (raised sales, is_repair boolean)
language plpgsql
as $$
begin
    if not lock_sale(sale_slug, wait) then
        return;
    end if;
    is_repair := exists (
        select from sales
        where id = sale_slug and (not gate_missing or extract(epoch from now() - active_at) < gate_lifetime));

    update sales
    set epoch = next_epoch(epoch), rebuilds = rebuilds + is_repair::int,
        watched = true, active_at = now()
    where id = sale_slug and epoch = seen and abs(next_epoch(0) - epoch) > 500
      and (guard or not is_repair)
    returning * into raised;
    return next;
end $$;
