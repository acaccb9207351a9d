-- What each server answered in each second, for the operator's charts. Rows last a few minutes and
-- prove nothing, so they are not worth a write to the log.
create unlogged table pulse (
    sale_id   text collate "C" not null,
    second    bigint not null,  -- since 1970
    refusal   text,             -- its code; null for orders
    answers   bigint not null,
    units     bigint not null,  -- in those orders
    available bigint not null   -- when the second was over
);

create index pulse_of_sales on pulse (sale_id, second);
