//! A sorted, filtered list whose selection follows the resource.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
    sync::Arc,
};

use strum::{Display, EnumIter, IntoEnumIterator};
use unicode_width::UnicodeWidthStr;

use crate::{
    digest::{Digest, Entry},
    model::{Gauge, ResourceId, Seconds, Signal, State, Text, Time},
    ui::{
        Action,
        view::View,
        widgets::{Column, Cursor},
    },
};

/// How long rows hold still after the cursor last moved.
const STILL_FOR: Seconds = 5;
const CHORES: &str = "chores";

#[derive(Clone, Copy, Default, PartialEq, Display, EnumIter)]
pub enum Order {
    #[default]
    #[strum(to_string = "worst first")]
    Worst,
    #[strum(to_string = "by name")]
    Name,
    #[strum(to_string = "oldest first")]
    Age,
    #[strum(to_string = "fullest first")]
    Waiting,
    #[strum(to_string = "busiest first")]
    Traffic,
}

/// Indices of an entry and, in a pane, of one of its gauges.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Row(usize, Option<usize>, Place);

/// Where a row stands in an incident of several.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Place {
    Alone,
    /// It stands for the whole incident, and its entry is the worst member.
    Head,
    Member,
}

/// Every resource or, with a signal, every gauge of that signal.
#[derive(Default)]
pub struct List {
    signal: Option<Signal>,
    digest: Arc<Digest>,
    filter: String,
    rows: Vec<Row>,
    pub order: Order,
    pub cursor: Cursor,
    /// Until the user moves it, the cursor stays on the top row.
    moved_at: Option<Time>,
    longest_name: usize,
    needed_name: usize,
    /// The ids of the incidents whose members are shown.
    opened: HashSet<String>,
}

impl List {
    pub fn of(signal: Signal) -> Self {
        Self { signal: Some(signal), ..Self::default() }
    }

    pub fn name_column(&self) -> Column {
        Column::name(self.longest_name).at_least(self.needed_name)
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn get(&self, index: usize) -> Option<(&Entry, Option<&Gauge>)> {
        self.rows.get(index).map(|&row| resolve(&self.digest, row))
    }

    pub fn place(&self, index: usize) -> Place {
        self.rows.get(index).map_or(Place::Alone, |row| row.2)
    }

    /// The id of the incident that an entry is folded into. All chores share one.
    fn incident_id(&self, entry: usize) -> Option<&str> {
        let entry = &self.digest.entries[entry];
        let incident = || Some(self.digest.snapshot.incidents.get(entry.incident?)?.id.as_str());
        entry.is_chore().then_some(CHORES).or_else(incident)
    }

    pub fn is_opened(&self, index: usize) -> bool {
        self.rows.get(index).and_then(|row| self.incident_id(row.0)).is_some_and(|id| self.opened.contains(id))
    }

    /// Opens or closes the selected incident, if that is what the key does there.
    fn fold(&mut self, action: Action, view: &View) -> Option<()> {
        let (index, &Row(entry, _, place)) = (self.cursor.index, self.rows.get(self.cursor.index)?);
        let id = self.incident_id(entry)?.to_owned();
        match (action, place, self.is_opened(index)) {
            (Action::Open | Action::Right, Place::Head, false) => self.opened.insert(id),
            (Action::Open | Action::Left, Place::Head, true) | (Action::Left, Place::Member, _) => {
                self.opened.remove(&id)
            }
            _ => return None,
        };
        self.cursor.index = self.rows[..=index].iter().rposition(|row| row.2 == Place::Head)?;
        self.moved_at = Some(view.now);
        self.refresh(view);
        Some(())
    }

    /// Gathers each incident of several rows under a head, where its worst row was.
    fn gathered(&self, rows: Vec<Row>) -> Vec<Row> {
        let (incident, mut members) = (|row: &Row| self.incident_id(row.0), HashMap::<&str, Vec<Row>>::new());
        rows.iter()
            .filter_map(|row| Some((incident(row)?, Row(row.0, None, Place::Member))))
            .for_each(|(index, row)| members.entry(index).or_default().push(row));
        let mut gathered = Vec::with_capacity(rows.len());
        for row in rows {
            match incident(&row).map(|index| members.remove(index)) {
                Some(Some(members)) if members.len() > 1 => {
                    gathered.push(Row(row.0, None, Place::Head));
                    gathered.extend(
                        members
                            .into_iter()
                            .filter(|_| self.incident_id(row.0).is_some_and(|id| self.opened.contains(id))),
                    );
                }
                Some(None) => {}
                _ => gathered.push(row),
            }
        }
        gathered
    }

    pub fn selected(&self) -> Option<(&Entry, Option<&Gauge>)> {
        self.get(self.cursor.index)
    }

    pub fn subject(&self) -> Option<ResourceId> {
        self.selected().map(|(entry, _)| entry.resource.id.clone())
    }

    pub fn act(&mut self, action: Action, view: &View) -> bool {
        if action == Action::Sort {
            self.order = Order::iter().skip_while(|&order| order != self.order).nth(1).unwrap_or_default();
            self.moved_at = None;
            self.refresh(view);
            return true;
        }
        if self.fold(action, view).is_some() {
            return true;
        }
        let moved = self.cursor.act(action, self.rows.len());
        // Whatever is opened or acknowledged must still be the selection afterwards.
        if moved
            || matches!(action, Action::Open | Action::Acknowledge | Action::Silence | Action::Flow | Action::Errors)
        {
            self.moved_at = Some(view.now);
        }
        moved
    }

    pub fn refresh(&mut self, view: &View) {
        if self.filter != view.filter {
            (self.filter, self.moved_at) = (view.filter.clone(), None);
        }
        let old = std::mem::replace(&mut self.digest, Arc::clone(&view.digest));
        let carry = |row: &Row| {
            let (entry, gauge) = resolve(&old, *row);
            find(&view.digest, &entry.resource.id, gauge.map(|gauge| (gauge.signal, gauge.part.as_ref())))
        };
        let selected =
            self.moved_at.and_then(|_| self.rows.get(self.cursor.index)).and_then(|row| Some((carry(row)?, row.2)));
        let mut rows = self.sorted(view);
        if self.moved_at.is_some_and(|at| (0..STILL_FOR).contains(&(view.now - at))) {
            let places: HashMap<Row, usize> =
                self.rows.iter().rev().filter_map(carry).zip((0..self.rows.len()).rev()).collect();
            rows.sort_by_cached_key(|row| places.get(row).copied().unwrap_or(usize::MAX));
        }
        self.opened
            .retain(|id| id == CHORES || view.digest.snapshot.incidents.iter().any(|incident| *incident.id == **id));
        if self.signal.is_none() && self.order == Order::Worst {
            rows = self.gathered(rows);
        }
        let fallback = self.moved_at.map_or(0, |_| self.cursor.index.min(rows.len().saturating_sub(1)));
        // A selection that has been gathered into a closed incident goes to its head.
        let found = selected.and_then(|(Row(entry, gauge, _), place)| {
            let own = rows.iter().position(|row| (row.0, row.1) == (entry, gauge) && row.2 != Place::Head);
            let head = || {
                rows.iter().position(|row| row.2 == Place::Head && self.incident_id(row.0) == self.incident_id(entry))
            };
            if place == Place::Head { head().or(own) } else { own.or_else(head) }
        });
        self.cursor.index = found.unwrap_or(fallback);
        let name_width = |&row: &Row| {
            let (entry, gauge) = resolve(&view.digest, row);
            entry.resource.label.width()
                + gauge.and_then(|gauge| gauge.part.as_ref()).map_or(0, |part| part.width() + 1)
                + match row.2 {
                    Place::Alone => 0,
                    Place::Member => 2,
                    Place::Head => " +99".len(),
                }
        };
        // The names that matter are those in trouble, which must not be cut for the sake of a longer one that is well.
        let is_troubled = |row: &&Row| view.digest.entries[row.0].state.is_trouble();
        self.longest_name = rows.iter().map(name_width).max().unwrap_or(0);
        self.needed_name = rows.iter().filter(is_troubled).map(name_width).max().unwrap_or(self.longest_name);
        self.rows = rows;
    }

    fn sorted(&self, view: &View) -> Vec<Row> {
        let digest = &view.digest;
        let mut rows = Vec::new();
        let lacks_cloudwatch = matches!(self.signal, Some(Signal::OldestAge | Signal::Divergence))
            && digest.snapshot.iter().any(|it| it.verdict.is_from_counts);
        for (index, entry) in digest.entries.iter().enumerate().filter(|(_, entry)| entry.is_in_scope) {
            let verdict = &entry.resource.verdict;
            // That CloudWatch has nothing is said once, and not on every row.
            let is_blank = |gauge: &Gauge| {
                (verdict.is_from_counts && gauge.state == State::Unknown)
                    || (lacks_cloudwatch && verdict.state == State::Idle && entry.resource.metrics.newest().is_none())
            };
            let is_shown = |gauge: &Gauge| Some(gauge.signal) == self.signal && !is_blank(gauge);
            let gauges = verdict.gauges.iter().enumerate().filter(|(_, gauge)| is_shown(gauge));
            rows.extend(gauges.map(|(gauge, _)| Row(index, Some(gauge), Place::Alone)));
            rows.extend((self.signal.is_none() && !entry.is_folded).then_some(Row(index, None, Place::Alone)));
        }
        let descending = |value: Option<f64>| Reverse(value.map(|value| (value * 1e4) as i64));
        match self.order {
            Order::Name => {}
            Order::Worst if self.signal.is_some() => rows.sort_by_cached_key(|&row| {
                let (entry, gauge) = resolve(digest, row);
                let badness =
                    |gauge: &Gauge| gauge.value.map(|value| if gauge.signal.is_floor() { -value } else { value });
                let state = gauge.map(|gauge| gauge.state).filter(|_| !entry.resource.verdict.is_loading());
                (Reverse(state), !entry.resource.verdict.is_active, descending(gauge.and_then(badness)))
            }),
            Order::Worst => rows.sort_by_cached_key(|&Row(index, ..)| {
                let (state, loss, is_plain) = digest.entries[index].rank(view.now);
                (state, view.is_covered(&digest.entries[index]), loss, is_plain)
            }),
            Order::Age => rows.sort_by_cached_key(|row| descending(digest.entries[row.0].resource.verdict.vitals.age)),
            Order::Waiting => rows.sort_by_cached_key(|row| descending(digest.entries[row.0].resource.waiting())),
            Order::Traffic => {
                rows.sort_by_cached_key(|row| descending(digest.entries[row.0].resource.verdict.vitals.incoming));
            }
        }
        rows
    }
}

fn resolve(digest: &Digest, Row(entry, gauge, _): Row) -> (&Entry, Option<&Gauge>) {
    let entry = &digest.entries[entry];
    (entry, gauge.map(|gauge| &entry.resource.verdict.gauges[gauge]))
}

fn find(digest: &Digest, id: &ResourceId, gauge: Option<(Signal, Option<&Text>)>) -> Option<Row> {
    let entry = digest.position(id)?;
    let Some(wanted) = gauge else { return Some(Row(entry, None, Place::Alone)) };
    let gauges = &digest.entries[entry].resource.verdict.gauges;
    Some(Row(entry, Some(gauges.iter().position(|gauge| (gauge.signal, gauge.part.as_ref()) == wanted)?), Place::Alone))
}
