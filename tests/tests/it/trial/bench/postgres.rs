//! What a message costs on PostgreSQL, the database's share included, beside SQLite.

use claw_testkit::Postgres;
use tokio::time::Instant;

use super::{NO_LATENCY, meter::Meter, stage, start, talk::Talk};
use crate::trial::{platform::Platform, show};

#[tokio::test]
#[ignore = "a benchmark"]
async fn beside_sqlite() {
    let Some(postgres) = Postgres::start() else { return };
    let url = postgres.database();
    let pid_file = postgres.sql(&url, "SELECT pg_read_file('postmaster.pid')");
    let server = Meter::of_pid(pid_file.split_whitespace().next().unwrap().parse().unwrap());

    show("\nstore        CPU a message: claw   the server   messages a second");
    for (name, url) in [("SQLite", None), ("PostgreSQL", Some(url))] {
        let mut stage = stage(Platform::OneBot, NO_LATENCY).await;
        stage.config["gateway"]["store"] = url.into();
        stage.save();
        let gateway = start(&stage, Platform::OneBot).await;
        let meter = Meter::of(&gateway);
        let mut talk = Talk::new(&stage, Platform::OneBot);
        talk.converse(1, 1, 1).await;

        let own_before = meter.cpu();
        let server_before = server.cpu_with_children();
        let began = Instant::now();
        let count = talk.converse(600, 5, 50).await.len() as f64;
        let rate = count / began.elapsed().as_secs_f64();
        let own = (meter.cpu() - own_before).as_secs_f64() * 1000.0 / count;
        let theirs =
            server.cpu_with_children().saturating_sub(server_before).as_secs_f64() * 1000.0 / count;
        show(format_args!("{name:<13}{own:>16.2} ms{theirs:>10.2} ms{rate:>20.0}"));
    }
}
