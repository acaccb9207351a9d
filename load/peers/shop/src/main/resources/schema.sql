create table if not exists sales (
    id       text collate "C" primary key,
    name     text not null,
    stock    bigint not null,
    strategy text not null
);

create table if not exists orders (
    id         uuid primary key,
    sale_id    text collate "C" not null,
    buyer      text collate "C" not null,
    key        text collate "C",
    quantity   bigint not null,
    status     text not null,
    expires_at timestamptz not null,
    unique (sale_id, buyer)
);
