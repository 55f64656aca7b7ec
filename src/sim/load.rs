use crate::model::Seconds;

/// What producers and consumers are doing at one moment. Rates are per second.
#[derive(Clone, Copy, Debug)]
#[expect(clippy::struct_excessive_bools, reason = "independent conditions")]
pub struct Load {
    pub rate: f64,
    /// How many messages or records can be worked on at once.
    pub workers: f64,
    /// The seconds that one takes.
    pub job: f64,
    /// The share of deliveries that fail.
    pub failing: f64,
    pub renews_leases: bool,
    /// The seconds for which consumers sleep after a poll that leaves the queue empty.
    pub nap: Seconds,
    /// How many messages each worker takes beyond the one that it works on.
    pub prefetch: f64,
    /// The seconds for which a task is held in flight before it is run. It needs no worker meanwhile.
    pub countdown: Seconds,
    /// If set, failed work is deleted and sent again with this delay.
    pub resends_after: Option<Seconds>,
    /// Each worker holds one message, renews its visibility timeout, and never finishes it.
    pub is_hung: bool,
    /// The rate of messages that can never be processed.
    pub poison_rate: f64,
    /// The rate from one tenant of a queue, or to one key of a stream, on top of `rate`.
    pub hot_rate: f64,
    /// How many FIFO groups the messages are spread over.
    pub groups: f64,
    /// One FIFO group's head, or one shard's batch, keeps failing.
    pub is_blocked: bool,
    /// The mapping, rule or pipe is turned off.
    pub is_off: bool,
    pub reserved_concurrency: Option<u32>,
    /// Whether the resource exists at all.
    pub exists: bool,
}

impl Load {
    /// Traffic with twice the consumers that it needs.
    pub fn steady(rate: f64, job: f64) -> Self {
        Self {
            rate,
            workers: (2.0 * rate * job).ceil().max(2.0),
            job,
            failing: 0.0,
            renews_leases: false,
            nap: 0,
            prefetch: 0.0,
            countdown: 0,
            resends_after: None,
            is_hung: false,
            poison_rate: 0.0,
            hot_rate: 0.0,
            groups: 200.0,
            is_blocked: false,
            is_off: false,
            reserved_concurrency: None,
            exists: true,
        }
    }

    pub fn idle() -> Self {
        Self { workers: 0.0, ..Self::steady(0.0, 1.0) }
    }

    /// This load, changed while `minute` is in `during`.
    pub fn except(mut self, minute: f64, during: std::ops::Range<f64>, change: impl FnOnce(&mut Self)) -> Self {
        if during.contains(&minute) {
            change(&mut self);
        }
        self
    }
}
