import java.net.URI;
import java.util.List;
import java.util.concurrent.locks.Lock;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.redisson.Redisson;
import org.redisson.api.RBucket;
import org.redisson.client.codec.StringCodec;
import org.redisson.config.Config;
import org.redisson.config.ReadMode;
import org.springframework.data.redis.connection.RedisClusterConfiguration;
import org.springframework.data.redis.connection.lettuce.LettuceConnectionFactory;
import org.springframework.data.redis.core.StringRedisTemplate;
import org.springframework.integration.redis.util.RedisLockRegistry;
import org.springframework.integration.redis.util.RedisLockRegistry.RedisLockType;

/** A Java lock with its default settings, and the counter through the same Redis client. */
record Library(Lock lock, Supplier<String> readCounter, Consumer<String> writeCounter) {
  private static final String LOCK = "peers:lock";
  private static final String COUNTER = "peers:counter";

  static Library named(String name, URI url) {
    return switch (name) {
      case "redisson" -> redisson(url);
      case "spring" -> spring(url, RedisLockType.PUB_SUB_LOCK);
      case "spring spin" -> spring(url, RedisLockType.SPIN_LOCK);
      default -> throw new IllegalArgumentException(name);
    };
  }

  private static Library redisson(URI url) {
    var config = new Config();
    var node = "redis://" + url.getAuthority();
    if (url.getScheme().equals("redis+cluster")) {
      config.useClusterServers().addNodeAddress(node).setReadMode(ReadMode.MASTER);
    } else {
      config.useSingleServer().setAddress(node);
    }
    var client = Redisson.create(config);
    RBucket<String> counter = client.getBucket(COUNTER, StringCodec.INSTANCE);
    return new Library(client.getLock(LOCK), counter::get, counter::set);
  }

  private static Library spring(URI url, RedisLockType type) {
    var connections =
        "redis+cluster".equals(url.getScheme())
            ? new LettuceConnectionFactory(
                new RedisClusterConfiguration(List.of(url.getAuthority())))
            : new LettuceConnectionFactory(url.getHost(), url.getPort());
    connections.start();
    var registry = new RedisLockRegistry(connections, "spring");
    registry.setRedisLockType(type);
    var counter = new StringRedisTemplate(connections).boundValueOps(COUNTER);
    return new Library(registry.obtain(LOCK), counter::get, counter::set);
  }
}
