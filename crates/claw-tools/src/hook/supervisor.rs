//! The task that keeps a hook's program running, and matches its answers to requests.
//!
//! Many chats share one program, so a request that hangs or kills it must not fail the others. When the program fails,
//! only the request that is known to be the cause gets the error. The others are sent again to the next run. If
//! several could be the cause, they are sent again one at a time, which shows the one that is.

use std::{
    collections::VecDeque,
    mem,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use tokio::{
    sync::{OwnedSemaphorePermit, mpsc, oneshot},
    time::{Instant, sleep_until, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{HookSettings, connection::Connection, error::ProgramError, wire::Answer};
use crate::restart::RestartDelay;

/// The least time that a new program gets to begin reading its first request.
const MIN_START_TIMEOUT: Duration = Duration::from_secs(30);
/// How often to look whether a new program has begun to read.
const START_POLL_INTERVAL: Duration = Duration::from_millis(50);
/// The least time between two starts, however many requests arrive.
const MIN_START_INTERVAL: Duration = Duration::from_millis(100);

/// One call that waits for its answer.
pub(super) struct Request {
    pub(super) id: u64,
    pub(super) line: String,
    pub(super) created_at: Instant,
    /// Whether it may have made the program fail. Such a request is not sent beside any other.
    pub(super) is_suspect: bool,
    /// This closes when the caller stops waiting, for example because its turn was stopped.
    pub(super) caller: oneshot::Sender<Result<Answer, Arc<ProgramError>>>,
    /// Counts the request towards the limit on requests in flight.
    pub(super) _permit: OwnedSemaphorePermit,
}

/// A request that has been sent to the running program.
///
/// It stays here even if its caller has gone, so that its answer is expected, and a hang is still noticed.
struct SentRequest {
    request: Request,
    /// Where its line starts in the program's input.
    offset: u64,
    /// Whether no other request has been in flight at the same time.
    was_alone: bool,
}

pub(super) struct Supervisor {
    settings: Arc<HookSettings>,
    incoming: mpsc::Receiver<Request>,
    /// The requests that have yet to be sent, oldest first.
    queued: VecDeque<Request>,
    /// The requests that have yet to be answered, oldest first.
    sent: VecDeque<SentRequest>,
    /// Whether the current run has read none of its input so far. Callers use this to explain a timeout.
    is_starting: Arc<AtomicBool>,
    /// When the time of the oldest sent request began to count.
    ///
    /// Only the oldest is timed, because most programs answer in order, and cannot begin on the others before it.
    timer_start: Instant,
}

impl Supervisor {
    pub(super) fn new(
        settings: Arc<HookSettings>,
        incoming: mpsc::Receiver<Request>,
        is_starting: Arc<AtomicBool>,
    ) -> Self {
        Self {
            settings,
            incoming,
            queued: VecDeque::new(),
            sent: VecDeque::new(),
            is_starting,
            timer_start: Instant::now(),
        }
    }

    /// Runs the program again and again, until `stop` is cancelled.
    pub(super) async fn run(mut self, stop: CancellationToken) {
        let mut restart_delay = RestartDelay::new();
        loop {
            let started_at = Instant::now();
            let Some(error) = self.run_once(started_at, &stop).await else { break };
            let delay = restart_delay.after(started_at.elapsed());
            let retry_in_ms = delay.as_millis() as u64;
            tracing::error!(hook = self.settings.name, %error, retry_in_ms, "a hook is down");
            if stop.run_until_cancelled(self.wait_to_restart(started_at, delay)).await.is_none() {
                break;
            }
        }
        tracing::info!(hook = self.settings.name, "a hook has stopped");
    }

    /// Runs the program until it fails, and deals with the requests that it leaves. Returns `None` if it was stopped.
    async fn run_once(
        &mut self,
        started_at: Instant,
        stop: &CancellationToken,
    ) -> Option<Arc<ProgramError>> {
        self.is_starting.store(true, Ordering::Relaxed);
        let mut bytes_read = 0;
        let error = match Connection::open(&self.settings) {
            Ok(mut connection) => {
                tracing::info!(hook = self.settings.name, "a hook is running");
                let Some(error) = stop.run_until_cancelled(self.serve(&mut connection)).await
                else {
                    connection.close().await;
                    return None;
                };
                bytes_read = connection.bytes_read();
                connection.abort(error).await
            }
            Err(error) => error,
        };
        let error = Arc::new(error);
        self.fail_or_requeue_sent(&error, bytes_read);
        if bytes_read == 0 {
            self.fail_requests_older_than(started_at, &error);
        }
        Some(error)
    }

    /// Passes requests and answers back and forth, and returns why that cannot go on.
    async fn serve(&mut self, connection: &mut Connection) -> ProgramError {
        loop {
            self.send_queued(connection);
            let next_check = self.next_timer_check();
            let result = tokio::select! {
                Some(request) = self.incoming.recv() => {
                    self.queued.push_back(request);
                    Ok(())
                }
                answer = connection.receive() => answer.and_then(|answer| self.deliver(answer)),
                () = sleep_until(next_check), if !self.sent.is_empty() => self.check_timer(connection),
            };
            if let Err(error) = result {
                return error;
            }
        }
    }

    /// Sends every queued request that does not have to wait for a suspect, or as one.
    fn send_queued(&mut self, connection: &mut Connection) {
        self.queued.retain(|request| !request.caller.is_closed());
        while let Some(request) = self.queued.pop_front() {
            let was_alone = self.sent.is_empty();
            match self.sent.back_mut() {
                Some(previous) if previous.request.is_suspect || request.is_suspect => {
                    self.queued.push_front(request);
                    return;
                }
                Some(previous) => previous.was_alone = false,
                None => self.timer_start = Instant::now(),
            }
            let offset = connection.send(&request.line);
            self.sent.push_back(SentRequest { request, offset, was_alone });
        }
    }

    fn deliver(&mut self, answer: Answer) -> Result<(), ProgramError> {
        let position = self.sent.iter().position(|sent| sent.request.id == answer.id);
        let sent = position.and_then(|position| self.sent.remove(position));
        let sent = sent.ok_or(ProgramError::UnknownId(answer.id))?;
        let was_starting = self.is_starting.swap(false, Ordering::Relaxed);
        if was_starting || position == Some(0) {
            self.timer_start = Instant::now();
        }
        _ = sent.request.caller.send(Ok(answer));
        Ok(())
    }

    fn next_timer_check(&self) -> Instant {
        if self.is_starting.load(Ordering::Relaxed) {
            Instant::now() + START_POLL_INTERVAL
        } else {
            self.timer_start + self.settings.answer_timeout()
        }
    }

    /// Fails if the program has taken too long. The time that it takes to start has a longer limit of its own, or a
    /// slow starter would be killed again and again before it could answer anything.
    fn check_timer(&mut self, connection: &Connection) -> Result<(), ProgramError> {
        if !self.is_starting.load(Ordering::Relaxed) {
            return Err(ProgramError::TimedOut { seconds: self.settings.timeout_s.into() });
        }
        let start_timeout = self.settings.call_timeout().max(MIN_START_TIMEOUT);
        if connection.bytes_read() > 0 {
            self.is_starting.store(false, Ordering::Relaxed);
            self.timer_start = Instant::now();
        } else if self.timer_start.elapsed() >= start_timeout {
            return Err(ProgramError::NeverRead { seconds: start_timeout.as_secs() });
        }
        Ok(())
    }

    /// Fails the sent request that caused `error`, if that is known, and queues the others again in their order.
    fn fail_or_requeue_sent(&mut self, error: &Arc<ProgramError>, bytes_read: u64) {
        let timed_out = matches!(**error, ProgramError::TimedOut { .. });
        for (position, sent) in mem::take(&mut self.sent).into_iter().enumerate().rev() {
            let SentRequest { mut request, offset, was_alone } = sent;
            let was_read = offset < bytes_read;
            let is_cause = was_read && if timed_out { position == 0 } else { was_alone };
            if is_cause {
                _ = request.caller.send(Err(Arc::clone(error)));
            } else {
                request.is_suspect |= was_read && !timed_out;
                self.queued.push_front(request);
            }
        }
    }

    /// Fails the requests for which the program was started in vain. A newer request gets a start of its own.
    fn fail_requests_older_than(&mut self, started_at: Instant, error: &Arc<ProgramError>) {
        for request in mem::take(&mut self.queued) {
            if request.created_at <= started_at {
                _ = request.caller.send(Err(Arc::clone(error)));
            } else {
                self.queued.push_back(request);
            }
        }
    }

    /// Waits for `delay`, but only while no request needs the program.
    async fn wait_to_restart(&mut self, last_start: Instant, delay: Duration) {
        if self.queued.is_empty()
            && let Ok(Some(request)) = timeout(delay, self.incoming.recv()).await
        {
            self.queued.push_back(request);
        }
        sleep_until(last_start + MIN_START_INTERVAL).await;
        while let Ok(request) = self.incoming.try_recv() {
            self.queued.push_back(request);
        }
    }
}
