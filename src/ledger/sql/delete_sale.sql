-- Deletes a sale with its orders, unless it is listed. Returns false if the sale is locked.
create or replace function delete_sale(wait boolean, sale_slug text) returns boolean
language plpgsql
as $$
begin
    if not lock_sale(sale_slug, wait) then
        return false;
    end if;
    delete from sales where id = sale_slug and not listed;
    if found then
        delete from orders where sale_id = sale_slug;
    end if;
    return true;
end $$;
