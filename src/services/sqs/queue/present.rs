//! CloudWatch's figures, which are minutes old, brought up to now by the live counts.

use super::{Queue, counts, history::ENOUGH};
use crate::{
    model::{Trend, units::rate},
    signals::{MINUTE, Span, known},
};

/// Growth of this many times the published sends is more than noise in either.
const BEYOND_SENDS: f64 = 1.5;
/// The published minutes in which working off a backlog still colours the rates.
const DRAINING_MINUTES: usize = 4;

impl Queue<'_> {
    /// The oldest age as last published. Once the live counts have overtaken that, nothing can be older than the backlog.
    /// While nothing takes messages, the first of them is as old as the stall. Only CloudWatch can say that it is late.
    pub fn age_now(&self) -> f64 {
        let published = self.past.age.recent(5).latest();
        if self.is_overtaken && published > self.routine.age.max(MINUTE) {
            self.building_for
        } else if self.held() == 0.0 && self.untaken_for.min(self.building_for) > published {
            self.untaken_for.min(self.building_for).min(self.late - 1.0).max(published)
        } else if self.trend == Trend::Draining && self.building_for > published {
            // The backlog is newer than CloudWatch's last word, and its oldest is as old as the rest took to arrive.
            (MINUTE * self.waiting() / self.past.incoming).min(self.building_for).min(self.late - 1.0).max(published)
        } else {
            published
        }
    }

    /// Whether only CloudWatch's rates say that it drains. They keep an excuse up through noise, but the counts must
    /// agree before a recovery is shown.
    pub fn has_paused_draining(&self) -> bool {
        self.trend == Trend::Draining && self.live.net_rate() > -counts::least_trend(&self.usual)
    }

    /// Whether the backlog grows faster than CloudWatch's last sends could make it, even with no consumer.
    fn have_sends_risen(&self) -> bool {
        self.trend == Trend::Growing
            && self.building_for >= counts::WATCHED_ENOUGH
            && self.net * MINUTE > BEYOND_SENDS * self.past.incoming
    }

    /// Sends a minute.
    pub fn incoming_now(&self) -> f64 {
        if self.have_sends_risen() { self.net * MINUTE + self.outgoing_now() } else { self.past.incoming }
    }

    /// Whether a backlog that CloudWatch's last minutes still show has gone. What comes in then goes straight out.
    fn has_just_drained(&self) -> bool {
        let was_large =
            self.past.backlog.recent(DRAINING_MINUTES).peak() > (self.calm + self.crowded_level).max(ENOUGH);
        was_large && self.trend == Trend::Steady && self.building_for == 0.0 && self.crowded_for == 0.0
    }

    fn is_untended(&self) -> bool {
        self.trend == Trend::Growing && self.held() == 0.0 && self.untaken_for >= counts::WATCHED_ENOUGH
    }

    /// Deletes a minute. CloudWatch's figure stands unless the live counts show that it has stopped or changed since.
    pub fn outgoing_now(&self) -> f64 {
        let (published, by_counts) = (self.past.outgoing, (self.past.incoming - self.net * MINUTE).max(0.0));
        match self.trend {
            _ if published.is_nan() => published,
            _ if self.is_untended() => 0.0,
            _ if self.has_just_drained() => self.past.incoming,
            Trend::Growing if self.have_sends_risen() => published,
            Trend::Growing
                if self.building_for >= counts::WATCHED_ENOUGH
                    && published >= self.past.incoming / counts::DRAINING_RATIO =>
            {
                by_counts
            }
            Trend::Draining if self.waiting() > self.calm && published <= self.past.incoming => by_counts,
            _ => published,
        }
    }

    /// Receives a minute. They move with the deletes since CloudWatch's last word, unless work is piling up in flight.
    pub fn received_now(&self) -> f64 {
        let (published, outgoing) = (self.past.received.rate(), self.outgoing_now());
        match outgoing - self.past.deleted.rate() {
            _ if self.is_untended() && !published.is_nan() => 0.0,
            _ if self.has_just_drained() && !published.is_nan() => outgoing,
            change if change > 0.0 => published.max(outgoing),
            change if change < 0.0 && self.crowded_for == 0.0 => (published + change).max(outgoing),
            _ => published,
        }
    }

    /// The rates in and out, as evidence.
    pub fn flow(&self) -> Option<String> {
        let usual =
            known(self.usual.sent).map(|sent| format!(" (usually {} and {})", rate(sent), rate(self.usual.deleted)));
        known(self.incoming_now()).map(|incoming| {
            format!("{} in and {} out{}", rate(incoming), rate(self.outgoing_now()), usual.unwrap_or_default())
        })
    }
}
