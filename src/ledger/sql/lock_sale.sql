-- Locks a sale's row, as every change to a sale or to its orders must do first. Returns false if
-- another transaction has the row and `wait` is false. A sale that does not exist is in nobody's way.
create or replace function lock_sale(sale_slug text, wait boolean) returns boolean
language plpgsql
as $$
begin
    if wait then
        perform from sales where id = sale_slug for no key update;
        return true;
    end if;
    perform from sales where id = sale_slug for no key update skip locked;
    return found or not sale_exists(sale_slug);
end $$;
