package shop;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.security.MessageDigest;
import java.time.OffsetDateTime;
import java.time.ZoneOffset;
import java.util.UUID;
import java.util.concurrent.ThreadLocalRandom;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.dao.DataAccessException;
import org.springframework.http.MediaType;
import org.springframework.http.ResponseEntity;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestHeader;
import org.springframework.web.bind.annotation.RestController;
import shop.Ledger.Order;
import shop.Ledger.Sale;

/** seckill's routes to create a sale and to buy. Refusals are returned, since throwing is slow. */
@RestController
class SaleController {
    record Purchase(String buyer, Long quantity) {}

    record Problem(int status, String code) {}

    private final Stock stock;
    private final Ledger ledger;
    private final byte[] operator;

    SaleController(Stock stock, Ledger ledger, @Value("${seckill.token}") String token) {
        this.stock = stock;
        this.ledger = ledger;
        this.operator = ("Bearer " + token).getBytes(UTF_8);
    }

    @PostMapping("/api/sales")
    ResponseEntity<?> create(@RequestHeader String authorization, @RequestBody Sale sale) {
        if (!isOperator(authorization)) {
            return refuse(401, "unauthorized");
        }
        boolean known = "lua".equals(sale.strategy()) || "redis-lock".equals(sale.strategy());
        if (!known || sale.id() == null || sale.name() == null || sale.stock() < 0) {
            return refuse(422, "invalid_request");
        }
        if (!ledger.add(sale)) {
            return refuse(409, "sale_exists");
        }
        stock.open(sale.id(), sale.stock());
        return answer(201, sale);
    }

    @PostMapping("/api/sales/{id}/orders")
    ResponseEntity<?> buy(
            @RequestHeader String authorization,
            @RequestHeader(name = "Idempotency-Key", required = false) String key,
            @PathVariable String id,
            @RequestBody Purchase purchase)
            throws InterruptedException {
        if (!isOperator(authorization)) {
            return refuse(401, "unauthorized");
        }
        var buyer = purchase.buyer();
        long quantity = purchase.quantity() == null ? 1 : purchase.quantity();
        if (buyer == null || quantity < 1) {
            return refuse(422, "invalid_request");
        }
        var sale = ledger.sale(id);
        if (sale.isEmpty()) {
            return refuse(404, "not_found");
        }
        var taken = sale.get().strategy().equals("lua")
                ? stock.takeByScript(id, buyer, quantity)
                : stock.takeUnderLock(id, buyer, quantity);
        return switch (taken) {
            case YES -> answer(201, commit(id, buyer, quantity, key));
            case ALREADY_BOUGHT -> ledger.order(id, buyer, key)
                    .map(earlier -> answer(200, earlier))
                    .orElseGet(() -> refuse(409, "limit_reached"));
            case SOLD_OUT -> refuse(409, "sold_out");
            case BUSY -> refuse(503, "busy");
        };
    }

    private Order commit(String sale, String buyer, long quantity, String key) {
        var expiry = OffsetDateTime.now(ZoneOffset.UTC).plusMinutes(10);
        var order = new Order(timeOrderedId(), sale, buyer, quantity, "reserved", expiry);
        try {
            ledger.add(order, key);
        } catch (DataAccessException failure) {
            stock.giveBack(sale, buyer, quantity);
            throw failure;
        }
        return order;
    }

    /** A version 7 UUID, which keeps inserts at the end of the primary key's index. */
    private static UUID timeOrderedId() {
        var random = ThreadLocalRandom.current();
        long high = System.currentTimeMillis() << 16 | 0x7000 | random.nextInt(0x1000);
        return new UUID(high, random.nextLong() >>> 2 | Long.MIN_VALUE);
    }

    private boolean isOperator(String authorization) {
        return MessageDigest.isEqual(operator, authorization.getBytes(UTF_8));
    }

    /** Naming the type spares Spring its content negotiation. */
    private static ResponseEntity<Object> answer(int status, Object body) {
        return ResponseEntity.status(status).contentType(MediaType.APPLICATION_JSON).body(body);
    }

    private static ResponseEntity<Object> refuse(int status, String code) {
        return ResponseEntity.status(status)
                .contentType(MediaType.APPLICATION_PROBLEM_JSON)
                .body(new Problem(status, code));
    }
}
