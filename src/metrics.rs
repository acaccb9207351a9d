//! What this process counts, for Prometheus.

use std::sync::LazyLock;

use prometheus_client::{
    encoding::prometheus_text,
    metrics::{
        counter::Counter,
        family::Family,
        histogram::{Histogram, exponential_buckets},
    },
    registry::{Metric, Registry},
};

pub static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);

pub struct Metrics {
    pub orders: Counter,
    pub refusals: Family<[(&'static str, &'static str); 1], Counter>,
    pub guard_refusals: Counter,
    pub rebuilds: Counter,
    pub batch_size: Histogram,
    pub lock_wait: Histogram,
    pub lock_hold: Histogram,
    registry: Registry,
}

impl Metrics {
    fn new() -> Self {
        fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
            registry.register(name, help, metric.clone());
            metric
        }
        let seconds = || Histogram::new(exponential_buckets(0.0001, 4.0, 9));
        let sizes = Histogram::new(exponential_buckets(1.0, 2.0, 11));

        let mut registry = Registry::with_prefix("seckill");
        let r = &mut registry;
        Self {
            orders: add(r, "orders", "Orders committed", Counter::default()),
            refusals: add(
                r,
                "refusals",
                "Purchases that got no order",
                Family::default(),
            ),
            guard_refusals: add(
                r,
                "guard_refusals",
                "Purchases that only the guard stopped",
                Counter::default(),
            ),
            rebuilds: add(r, "rebuilds", "Repairs of a gate", Counter::default()),
            batch_size: add(r, "batch_size", "Purchases in one turn", sizes),
            lock_wait: add(
                r,
                "lock_wait_seconds",
                "Time waited for a sale's lock",
                seconds(),
            ),
            lock_hold: add(
                r,
                "lock_hold_seconds",
                "Time a sale's lock was held",
                seconds(),
            ),
            registry,
        }
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        prometheus_text::encode(&mut text, &self.registry).expect("a String takes any text");
        text
    }
}
