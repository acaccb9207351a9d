package shop;

import java.time.OffsetDateTime;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import org.springframework.jdbc.core.DataClassRowMapper;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.stereotype.Repository;

/** Sales and orders in Postgres. Each write is one statement, committed before it returns. */
@Repository
class Ledger {
    record Sale(String id, String name, long stock, String strategy) {}

    record Order(UUID id, String saleId, String buyer, long quantity, String status, OffsetDateTime expiresAt) {}

    private final JdbcTemplate jdbc;
    private final Map<String, Sale> sales = new ConcurrentHashMap<>();

    Ledger(JdbcTemplate jdbc) {
        this.jdbc = jdbc;
    }

    boolean add(Sale sale) {
        var sql = "insert into sales values (?, ?, ?, ?) on conflict do nothing";
        return jdbc.update(sql, sale.id(), sale.name(), sale.stock(), sale.strategy()) == 1;
    }

    /** A sale never changes, so it is read once. */
    Optional<Sale> sale(String id) {
        return Optional.ofNullable(sales.computeIfAbsent(id, missing ->
                first(Sale.class, "select * from sales where id = ?", missing).orElse(null)));
    }

    void add(Order order, String key) {
        jdbc.update("insert into orders values (?, ?, ?, ?, ?, ?, ?)",
                order.id(), order.saleId(), order.buyer(), key, order.quantity(), order.status(), order.expiresAt());
    }

    Optional<Order> order(String sale, String buyer, String key) {
        return first(Order.class, "select * from orders where sale_id = ? and buyer = ? and key = ?", sale, buyer, key);
    }

    private <T> Optional<T> first(Class<T> type, String sql, Object... values) {
        return jdbc.query(sql, new DataClassRowMapper<>(type), values).stream().findFirst();
    }
}
