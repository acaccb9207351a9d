//! `seckill audit`: a sale's books and verdict.

use std::time::Duration;

use anyhow::Context;
use tokio::time::{Instant, sleep};

use super::{Exit, services::Services};
use crate::{
    domain::{Audit, SaleId, Verdict},
    ledger::Ledger,
    shop::Stores,
};

const TIME_TO_SETTLE: Duration = Duration::from_secs(10);
const TIME_TO_COUNT: Duration = Duration::from_secs(600);

#[derive(clap::Args)]
pub struct Args {
    /// The sale's id
    sale: SaleId,
    #[command(flatten)]
    services: Services,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    let redis = args.services.redis().await?;
    let ledger = Ledger::open_existing(args.services.database_url()?).await?;
    let audit = settled(&Stores { redis, ledger }, &args.sale).await;
    let audit = audit.with_context(|| format!("cannot audit `{}`", args.sale))?;

    if args.json {
        println!("{}", serde_json::to_string_pretty(&audit)?);
    } else {
        print(&args.sale, &audit);
    }
    Ok(match audit.verdict {
        Verdict::Exact => Exit::AllIsWell,
        Verdict::Settling => Exit::NoAnswer,
        _ => Exit::PromiseBroken,
    })
}

async fn settled(stores: &Stores, sale: &SaleId) -> anyhow::Result<Audit> {
    let deadline = Instant::now() + TIME_TO_SETTLE;
    let mut audit = stores.audit(sale, TIME_TO_COUNT).await?;
    let mut still = true;
    while audit.verdict == Verdict::Settling && Instant::now() < deadline {
        sleep(Duration::from_millis(250)).await;
        let again = stores.audit(sale, TIME_TO_COUNT).await?;
        still = again == audit;
        audit = again;
    }
    // While a sale is selling, its two books are read at different moments and prove nothing.
    if still {
        audit.verdict = audit.final_verdict();
    }
    Ok(audit)
}

fn print(sale: &SaleId, audit: &Audit) {
    let meaning = match audit.verdict {
        Verdict::Exact => "the orders, the stock and the gate agree",
        Verdict::Oversold => "more was sold than the stock or a buyer's limit allows",
        Verdict::Undersold => "the gate holds back units that no order has",
        Verdict::Drifted => "the gate is missing, or offers units that are sold",
        _ => "not oversold, but it is selling too fast to compare the gate; ask again later",
    };
    let gate = audit
        .gate_stock
        .map_or("no gate".into(), |left| left.to_string());
    let rows: [(_, &dyn std::fmt::Display); _] = [
        ("Stock", &audit.stock),
        ("Units sold (Postgres)", &audit.units_sold),
        ("Units left (Redis)", &gate),
        ("Oversold by", &audit.oversold),
        ("Buyers over the limit", &audit.buyers_over_limit),
        ("Lowest stock", &audit.lowest_stock),
        ("Guard refusals", &audit.guard_refusals),
        ("Rebuilds", &audit.rebuilds),
    ];
    println!("Sale {sale}\n");
    for (label, figure) in rows {
        println!("  {label:<22}{figure:>12}");
    }
    println!("\n{}: {meaning}", audit.verdict);
}
