//! Hears the warnings that Postgres sends while a statement runs.
//!
//! If its wait for a synchronous replica is cancelled, Postgres reports success, with only a
//! warning that the commit may not be replicated. sqlx shows warnings only as log events, so the
//! statement runs under a subscriber of our own.

use std::{cell::Cell, fmt::Debug, sync::LazyLock};

use tracing::{Dispatch, Event, Level, Subscriber, field::Field, instrument::WithSubscriber};
use tracing_subscriber::{
    Layer,
    filter::Targets,
    layer::{Context, SubscriberExt},
};

tokio::task_local! {
    static WARNING: Cell<Option<String>>;
}

static SUBSCRIBER: LazyLock<Dispatch> = LazyLock::new(|| {
    let only_warnings = Targets::new().with_target("sqlx::postgres::notice", Level::WARN);
    let subscriber = tracing_subscriber::registry().with(KeepWarning);
    Dispatch::new(subscriber.with(only_warnings))
});

/// Returns the statement's result, and the last warning that came with it.
pub async fn listen<T>(statement: impl Future<Output = T>) -> (T, Option<String>) {
    let listening = async {
        let result = statement.with_subscriber(SUBSCRIBER.clone()).await;
        (result, WARNING.with(Cell::take))
    };
    WARNING.scope(Cell::new(None), listening).await
}

struct KeepWarning;

impl<S: Subscriber> Layer<S> for KeepWarning {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        event.record(&mut |_: &Field, text: &dyn Debug| {
            _ = WARNING.try_with(|warning| warning.set(Some(format!("{text:?}"))));
        });
    }
}
