-- Tells a sale that was skipped because it is locked from one that is gone.
create or replace function sale_exists(sale_slug text) returns boolean language sql stable
as 'select exists (select from sales where id = sale_slug)';
