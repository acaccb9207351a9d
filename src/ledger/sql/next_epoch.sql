-- An epoch is a time in milliseconds. It therefore also outranks the gate of an earlier sale with
-- the same id, and tells how long ago the gate was built.
create or replace function next_epoch(epoch bigint) returns bigint language sql
return greatest(epoch + 1, (extract(epoch from clock_timestamp()) * 1000)::bigint);
