package shop;

import org.redisson.Redisson;
import org.redisson.api.RedissonClient;
import org.redisson.client.codec.StringCodec;
import org.redisson.config.Config;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.annotation.Bean;

/** A flash-sale shop on Spring Boot, Redisson and Postgres, with one order for each buyer. */
@SpringBootApplication(proxyBeanMethods = false)
public class ShopApplication {
    public static void main(String[] args) {
        SpringApplication.run(ShopApplication.class, args);
    }

    @Bean(destroyMethod = "shutdown")
    RedissonClient redisson(
            @Value("${redis.url}") String url,
            @Value("${shop.redis-connections}") int connections,
            @Value("${shop.redis-threads}") int threads) {
        var config = new Config().setCodec(StringCodec.INSTANCE).setNettyThreads(threads);
        config.useSingleServer()
                .setAddress(url)
                .setConnectionPoolSize(connections)
                .setConnectionMinimumIdleSize(connections);
        return Redisson.create(config);
    }
}
