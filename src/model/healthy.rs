use strum::{Display, EnumIter};

/// A state that looks like trouble to a plain threshold and is not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter)]
#[strum(serialize_all = "kebab-case")]
pub enum Healthy {
    Scheduled,
    Draining,
    Batching,
    LongJobs,
    Retrying,
    Spike,
    YoungBacklog,
    Delayed,
    OneGroup,
    CatchingUp,
    ThrottledReads,
    Unread,
    Redriving,
}

impl Healthy {
    pub fn words(self) -> String {
        self.to_string().replace('-', " ")
    }

    pub fn explanation(self) -> &'static str {
        match self {
            Self::Scheduled => "work arrives or is consumed on a schedule, and this is its usual shape",
            Self::Draining => "the backlog is shrinking; its age can keep rising until it is gone",
            Self::Batching => "messages wait out the consumer's batch window",
            Self::LongJobs => "the old messages are being worked on, under long or extended visibility timeouts",
            Self::Retrying => "some deliveries are retried, and they are a small share",
            Self::Spike => "the age jumped faster than time passes, so it is ignored unless it lasts three minutes",
            Self::YoungBacklog => "many messages wait, but none for long",
            Self::Delayed => "messages are waiting out their delay",
            Self::OneGroup => "one FIFO group at a time, and it keeps up",
            Self::CatchingUp => "the reader is behind and gaining",
            Self::ThrottledReads => "some reads are throttled and retried, with no lag",
            Self::Unread => "records arrive, and nothing has read them in the hours loaded",
            Self::Redriving => "a redrive is moving messages out",
        }
    }
}
