-- Changes what is not null, and the end if `change_end`. Returns 'changed' or why not, or null if
-- the sale is locked.
create or replace function change_sale(
    wait boolean, sale_slug text, new_name text, new_stock bigint,
    new_start timestamptz, change_end boolean, new_end timestamptz
) returns text
language plpgsql
as $$
declare
    sale sales;
begin
    if not lock_sale(sale_slug, wait) then
        return null;
    end if;
    select * into sale from sales where id = sale_slug;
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
