# Two shop servers behind one proxy, at http://127.0.0.1:8080.
#
#   docker compose up --detach --wait
#   docker compose exec shop-1 cat token     # the operator's token
#   docker compose run --rm race
name: seckill

x-seckill: &seckill
  build: .
  volumes: [home:/home/seckill]

x-shop: &shop
  <<: *seckill
  entrypoint: [sh, -c, 'SECKILL_TOKEN=$$(cat token) exec seckill serve "$$@"', serve]
  # The lab lets the operator create sales that oversell. Take it out for a real shop.
  command: [--lab]
  environment:
    REDIS_URL: redis://redis:6379
    DATABASE_URL: postgres://seckill:seckill@postgres:5432/seckill
    SECKILL_SERVERS: http://shop-1:8080,http://shop-2:8080
  networks: [default, stores]
  depends_on:
    token: { condition: service_completed_successfully }
    redis: { condition: service_healthy }
    postgres: { condition: service_healthy }
  healthcheck:
    test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8080/readyz"]
    interval: 2s
    retries: 15
  stop_grace_period: 15s
  restart: unless-stopped

services:
  shop-1: *shop
  shop-2: *shop

  proxy:
    image: nginx:1.31.1-alpine
    ports: ["127.0.0.1:8080:8080"]
    configs:
      - { source: nginx, target: /etc/nginx/nginx.conf }
    # nginx looks up the shops' addresses once, so it restarts with them.
    depends_on:
      shop-1: { condition: service_healthy, restart: true }
      shop-2: { condition: service_healthy, restart: true }
    restart: unless-stopped

  race:
    <<: *seckill
    profiles: [race]
    entrypoint:
      - sh
      - -c
      - SECKILL_TOKEN=$$(cat token) exec seckill race --url http://shop-1:8080 --url http://shop-2:8080 "$$@"
      - race
    depends_on:
      shop-1: { condition: service_healthy }
      shop-2: { condition: service_healthy }

  # Makes up the operator's token on the first start.
  token:
    <<: *seckill
    entrypoint: [sh, -c, 'umask 077; test -s token || od -An -N32 -tx1 /dev/urandom | tr -d " \n" > token']

  # It saves nothing, because the shops rebuild its counters from Postgres.
  redis:
    image: redis:8.8-alpine
    command: [redis-server, --maxmemory-policy, noeviction, --save, ""]
    networks: [stores]
    healthcheck:
      test: [CMD, redis-cli, -e, ping]
      interval: 2s
      retries: 15
    restart: unless-stopped

  postgres:
    image: postgres:18.6-alpine
    environment:
      POSTGRES_USER: seckill
      POSTGRES_PASSWORD: seckill
    volumes: [postgres:/var/lib/postgresql]
    networks: [stores]
    healthcheck:
      # Over TCP, because the server that the image runs for its first set-up listens on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, seckill]
      interval: 2s
      retries: 30
    restart: unless-stopped

networks:
  # Redis and Postgres publish no port, and only the shops are on their network.
  stores: { internal: true }

volumes:
  home:
  postgres:

configs:
  nginx:
    content: |
      worker_processes auto;
      worker_rlimit_nofile 32768;
      events { worker_connections 16384; }
      http {
        # A sign-in link has the operator's token in its query.
        access_log off;
        upstream shops {
          server shop-1:8080;
          server shop-2:8080;
          keepalive 256;
          # Below the shop's five seconds, so that no purchase is sent on a closing connection.
          keepalive_timeout 4s;
        }
        server {
          listen 8080 backlog=4096;
          location / {
            proxy_pass http://shops;
            proxy_http_version 1.1;
            proxy_set_header Connection "";
            proxy_set_header Host $$http_host;
            proxy_set_header X-Forwarded-Proto $$scheme;
            proxy_buffering off;
          }
        }
      }
