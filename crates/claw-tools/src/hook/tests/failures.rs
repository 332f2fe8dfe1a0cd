//! Programs that die, hang, start slowly or write nonsense.

use std::{fs, io::Read as _, pin::pin, time::Duration};

use futures::{FutureExt as _, future::join_all};
use tokio::task::spawn_blocking;

use super::{Fixture, echo_except, pass_timeouts, settings};
use crate::hook::{MAX_REQUESTS_IN_FLIGHT, ProgramHook};

const HANG: &str = "hang) echo >fifo; sleep 600 ;;";

#[tokio::test]
async fn a_fatal_request_names_its_cause_and_the_next_one_works() {
    for (command, cause) in [
        ("exit 3", "the program exited (exit status: 3)"),
        ("sleep 600 & exit 3", "the program exited (exit status: 3)"),
        ("exec >&-; sleep 600", "the program closed its output"),
        ("echo \"debug: $text\"", "not JSON"),
        (r"printf '\262\350\n'", "not UTF-8"),
        ("cat /dev/zero", "longer than 4194304 bytes"),
        ("echo '[]'", "without the request's number in `id`"),
        ("id=77; echo_text", "the `id` 77"),
    ] {
        let fixture = Fixture::start(&echo_except(&format!("fatal) echo $text >&2; {command} ;;")));
        let outcome = fixture.send("fatal").await;
        assert!(outcome.contains(cause) && !outcome.contains("fatal"), "{command}: {outcome}");
        assert_eq!(fixture.send("fine").await, "fine", "{command}");
        assert_eq!(fixture.read("requests").matches("fatal").count(), 1, "{command}");
    }
}

#[tokio::test]
async fn a_fatal_request_does_not_fail_the_others_in_flight() {
    // The first run has read all three requests when it dies, so that any of them could be the cause.
    let first_run = "[ -e requests ] || { next; next; next; exit 3; }";
    let fixture = Fixture::start(&format!("{first_run}\n{}", echo_except("fatal) exit 3 ;;")));
    let outcomes = join_all(["one", "fatal", "two"].map(|text| fixture.send(text))).await;
    assert_eq!(outcomes, ["one", "error: the program exited (exit status: 3)", "two"]);
}

#[tokio::test]
async fn a_hung_request_does_not_fail_the_one_behind_it() {
    let fixture = Fixture::start(&echo_except(HANG));
    fixture.send("warm").await;
    let (hung, behind, ()) = tokio::join!(fixture.send("hang"), fixture.send("behind"), async {
        fixture.wait_for_script().await;
        pass_timeouts(1).await;
    });
    assert_eq!(hung, "error: the program did not answer within 100 s");
    assert_eq!(behind, "behind");
}

#[tokio::test]
async fn a_call_that_is_held_up_for_three_timeouts_gives_up() {
    let fixture = Fixture::start(&echo_except(HANG));
    fixture.send("warm").await;
    let (_, behind, ()) = tokio::join!(fixture.send("hang"), fixture.send("behind"), async {
        fixture.wait_for_script().await;
        pass_timeouts(3).await;
    });
    assert!(behind.ends_with("within 300 s, because other requests held it up"), "{behind}");
}

#[tokio::test]
async fn a_cancelled_call_costs_no_restart_and_its_answer_reaches_nobody_else() {
    let fixture = Fixture::start(&echo_except("slow) echo >fifo; read -r _ <fifo; echo_text ;;"));
    tokio::select! {
        outcome = fixture.send("slow") => panic!("{outcome}"),
        () = fixture.wait_for_script() => {}
    }
    let (next, ()) = tokio::join!(fixture.send("next"), fixture.release_script());
    assert_eq!(next, "next");
    assert_eq!(fixture.start_count(), 1);
}

#[tokio::test]
async fn a_cancelled_call_that_hangs_the_program_still_restarts_it() {
    let fixture = Fixture::start(&echo_except(HANG));
    fixture.send("warm").await;
    tokio::select! {
        outcome = fixture.send("hang") => panic!("{outcome}"),
        () = fixture.wait_for_script() => {}
    }
    let (next, ()) = tokio::join!(fixture.send("next"), pass_timeouts(1));
    assert_eq!(next, "next");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_slow_start_does_not_count_against_the_timeout() {
    let fixture = Fixture::start(&format!("echo >fifo; read -r _ <fifo; {}", echo_except("")));
    let (first, ()) = tokio::join!(fixture.send("first"), async {
        fixture.wait_for_script().await;
        pass_timeouts(2).await;
        fixture.release_script().await;
    });
    assert_eq!(first, "first");
    assert_eq!(fixture.start_count(), 1);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_program_that_never_reads_is_named_and_replaced() {
    let first_run = "[ -e marker ] || { : >marker; echo >fifo; sleep 600; }";
    let fixture = Fixture::start(&format!("{first_run}\n{}", echo_except("")));
    let more_than_a_pipe_holds = "x".repeat(1 << 20);
    let (outcome, ()) = tokio::join!(fixture.send(&more_than_a_pipe_holds), async {
        fixture.wait_for_script().await;
        pass_timeouts(3).await;
    });
    assert_eq!(outcome, "error: the program did not begin to read its input within 300 s");
    assert_eq!(fixture.send("next").await, "next");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_program_that_exits_after_each_answer_loses_no_request() {
    let fixture = Fixture::start("next; echo_text");
    for text in ["one", "two", "three"] {
        assert_eq!(fixture.send(text).await, text);
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_program_that_cannot_start_says_why_and_works_as_soon_as_it_is_mended() {
    let start = "[ -e words ] || { echo no word list >&2; exit 2; }";
    let fixture = Fixture::start(&format!("{start}\n{}", echo_except("")));
    for outcome in join_all((0..50).map(|_| fixture.send("hi"))).await {
        assert_eq!(
            outcome,
            "error: the program exited (exit status: 2) after it said: no word list"
        );
    }
    assert!(fixture.start_count() <= 2, "the requests share one start");
    fs::write(fixture.folder.path().join("words"), "").unwrap();
    assert_eq!(fixture.send("hi").await, "hi");
}

#[tokio::test]
async fn a_missing_program_is_named() {
    let fixture = Fixture::start_with("", |settings| settings.command = "/nonexistent/hook".into());
    assert!(fixture.send("hi").await.starts_with("error: cannot run `/nonexistent/hook`"));
}

#[tokio::test]
async fn a_request_past_the_limit_is_refused_at_once() {
    let fixture = Fixture::start(&echo_except(""));
    let mut admitted = pin!(join_all((0..MAX_REQUESTS_IN_FLIGHT).map(|_| fixture.send("hi"))));
    // The supervisor cannot run, and free a place, until this task waits.
    while fixture.hook.request_permits.available_permits() > 0 {
        assert!(tokio::task::unconstrained(&mut admitted).now_or_never().is_none());
    }
    let refusal = fixture.send("hi").now_or_never().unwrap();
    assert_eq!(refusal, "error: 256 requests are waiting for the program already");
    assert!(admitted.await.iter().all(|outcome| outcome == "hi"));
    assert_eq!(fixture.send("hi").await, "hi");
}

#[tokio::test]
async fn stopping_or_dropping_ends_the_program_and_its_children() {
    for is_dropped in [false, true] {
        let fixture = Fixture::start("sleep 600 >fifo & wait");
        let path = fixture.folder.path().join("fifo");
        let mut fifo = spawn_blocking(|| fs::File::open(path)).await.unwrap().unwrap();
        if is_dropped {
            drop(fixture.hook);
        } else {
            fixture.hook.stop().await;
            assert_eq!(fixture.send("hi").await, "error: the hook has been stopped");
        }
        let bytes_at_end = spawn_blocking(move || fifo.read(&mut [0])).await.unwrap().unwrap();
        assert_eq!(bytes_at_end, 0);
    }
}

#[tokio::test]
async fn a_probe_tells_a_program_that_stays_from_one_that_does_not() {
    let folder = tempfile::tempdir().unwrap();
    let working = settings(&echo_except(""), &folder);
    assert!(ProgramHook::probe(&working, Duration::from_millis(1)).await.is_ok());
    for (script, cause) in [("echo typo >&2; exit 1", "it said: typo"), ("echo Hello", "not JSON")]
    {
        let broken = settings(script, &folder);
        let error = ProgramHook::probe(&broken, Duration::from_secs(60)).await.unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}
