FROM rust:1.95-slim-trixie AS build
WORKDIR /src
COPY . .
# Without the `download` feature, the program never fetches a Redis or a Postgres of its own.
RUN --mount=type=cache,target=/usr/local/cargo/registry,sharing=locked \
    --mount=type=cache,target=/src/target,sharing=locked \
    cargo build --release --locked --no-default-features --features shop \
    && cp target/release/seckill /seckill

FROM debian:trixie-slim
# The certificates are for TLS to Redis and Postgres, and curl is for health checks.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home seckill
COPY --from=build /seckill /usr/local/bin/seckill
USER 10001
WORKDIR /home/seckill
ENV SECKILL_LISTEN=0.0.0.0:8080
EXPOSE 8080
ENTRYPOINT ["seckill"]
CMD ["serve"]
