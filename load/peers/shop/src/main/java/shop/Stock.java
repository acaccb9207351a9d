package shop;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.concurrent.TimeUnit;
import org.redisson.api.RScript;
import org.redisson.api.RedissonClient;
import org.springframework.core.io.ClassPathResource;
import org.springframework.stereotype.Component;

/** Each sale's units and buyers in Redis, and the two ways to take from them. */
@Component
class Stock {
    enum Taken { YES, SOLD_OUT, ALREADY_BOUGHT, BUSY }

    private final RedissonClient redis;
    private final String script;

    Stock(RedissonClient redis) throws IOException {
        this.redis = redis;
        this.script = new ClassPathResource("take.lua").getContentAsString(StandardCharsets.UTF_8);
    }

    void open(String sale, long units) {
        redis.getBucket(stock(sale)).set(units);
    }

    /** Redisson sends the script's hash, not its text. */
    Taken takeByScript(String sale, String buyer, long quantity) {
        List<Object> keys = List.of(stock(sale), buyers(sale));
        String taken = redis.getScript()
                .eval(RScript.Mode.READ_WRITE, script, RScript.ReturnType.VALUE, keys, buyer, quantity);
        return Taken.valueOf(taken);
    }

    /** The lock covers two round trips to Redis, and never the commit in Postgres. */
    Taken takeUnderLock(String sale, String buyer, long quantity) throws InterruptedException {
        // A crowd that cannot buy need not queue for the lock.
        var taken = check(sale, buyer, quantity);
        if (taken != Taken.YES) {
            return taken;
        }
        var lock = redis.getLock("shop:{" + sale + "}:lock");
        if (!lock.tryLock(5, TimeUnit.SECONDS)) {
            return Taken.BUSY;
        }
        try {
            taken = check(sale, buyer, quantity);
            if (taken == Taken.YES) {
                var write = redis.createBatch();
                write.getAtomicLong(stock(sale)).addAndGetAsync(-quantity);
                write.getSet(buyers(sale)).addAsync(buyer);
                write.execute();
            }
            return taken;
        } finally {
            lock.unlock();
        }
    }

    void giveBack(String sale, String buyer, long quantity) {
        if (redis.getSet(buyers(sale)).remove(buyer)) {
            redis.getAtomicLong(stock(sale)).addAndGet(quantity);
        }
    }

    private Taken check(String sale, String buyer, long quantity) {
        var read = redis.createBatch();
        read.getSet(buyers(sale)).containsAsync(buyer);
        read.getAtomicLong(stock(sale)).getAsync();
        var answers = read.execute().getResponses();
        if ((Boolean) answers.get(0)) {
            return Taken.ALREADY_BOUGHT;
        }
        return (Long) answers.get(1) < quantity ? Taken.SOLD_OUT : Taken.YES;
    }

    private static String stock(String sale) {
        return "shop:{" + sale + "}:stock";
    }

    private static String buyers(String sale) {
        return "shop:{" + sale + "}:buyers";
    }
}
