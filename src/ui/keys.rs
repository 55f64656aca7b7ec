//! Every key, in one table. The footer, the help screen and the configuration all come from it.

use std::{fmt, str::FromStr};

use crokey::KeyCombination;
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use strum::{Display, EnumIter, IntoEnumIterator};

macro_rules! actions {
    ($($action:ident: $keys:literal, $hint:literal, $help:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter)]
        #[strum(serialize_all = "snake_case")]
        pub enum Action { $($action),* }

        impl Action {
            /// Its default keys, its word in the footer, and its line of help.
            fn row(self) -> (&'static str, &'static str, &'static str) {
                match self { $(Self::$action => ($keys, $hint, $help)),* }
            }
        }
    };
}

actions! {
    Up: "up k", "up", "move up";
    Down: "down j", "down", "move down";
    Left: "left h", "cursor", "left, or back in time";
    Right: "right l", "right", "right, or on in time";
    PageUp: "pageup ctrl-b", "page up", "up a page";
    PageDown: "pagedown ctrl-f", "page down", "down a page";
    Top: "g home", "top", "go to the top";
    Bottom: "G end", "bottom", "go to the bottom";
    Open: "enter", "detail", "open the selection";
    Back: "esc", "back", "back, or clear the filter";
    Pane1: "1", "pane", "oldest age";
    Pane2: "2", "pane", "received against deleted";
    Pane3: "3", "pane", "in flight";
    Pane4: "4", "pane", "FIFO groups";
    Pane5: "5", "pane", "noisy tenants";
    Pane6: "6", "pane", "iterator age";
    Pane7: "7", "pane", "DLQ depth";
    Flow: "f", "flow", "flow around the selection";
    Explain: "x", "explain", "why each rule fired or not";
    Errors: "E", "errors", "the consumer's errors";
    Timeline: "t", "timeline", "timeline";
    Audit: "A", "audit", "audit of settings";
    Problems: "e", "reads", "failing reads and cost";
    Wallboard: "w", "wallboard", "wallboard";
    Filter: "/", "filter", "filter: word, tag=x, !not";
    Target: ":", "switch", "switch profile or Region";
    Sort: "s", "sort", "change the order";
    Dlq: "d", "DLQ", "go to the DLQ";
    Upstream: "u", "producer", "go to the producer";
    Downstream: "o", "consumer", "go on to the consumer";
    Longer: "-", "range", "chart a longer range";
    Shorter: "+ =", "shorter", "chart a shorter range";
    Compare: "v", "compare", "yesterday, or last week";
    MoreCharts: "tab", "charts", "show the next charts";
    Acknowledge: "a", "ack", "acknowledge, or undo that";
    Silence: "S", "silence", "silence, for planned work";
    Note: "n", "note", "note on the timeline";
    CopyCommand: "c", "copy", "copy the advice's command";
    CopySummary: "y", "summary", "copy a summary for chat";
    Share: "R", "share", "save a case for a bug report";
    CopyLink: "L", "link", "copy the console link";
    Pause: "p space", "pause", "pause or resume";
    Zone: "z", "zone", "UTC or local time";
    MfaCode: "m", "MFA", "enter an MFA code";
    SeekBack: ",", "seek", "replay: back a minute";
    SeekOn: ".", "on", "replay: on a minute";
    PreviousEvent: "[", "event", "replay: previous event";
    NextEvent: "]", "next", "replay: next event";
    Slower: "<", "speed", "replay: slower";
    Faster: ">", "faster", "replay: faster";
    Help: "?", "help", "this help";
    Suspend: "ctrl-z", "suspend", "suspend";
    Quit: "q", "quit", "quit; ctrl-c always does";
}

impl Action {
    pub(super) fn hint(self) -> &'static str {
        self.row().1
    }

    pub fn help(self) -> &'static str {
        self.row().2
    }

    /// The other end of a pair or run of keys that share one hint.
    pub(super) fn partner(self) -> Option<Self> {
        match self {
            Self::Pane1 => Some(Self::Pane7),
            Self::Left => Some(Self::Right),
            Self::Longer => Some(Self::Shorter),
            Self::SeekBack => Some(Self::SeekOn),
            Self::PreviousEvent => Some(Self::NextEvent),
            Self::Slower => Some(Self::Faster),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key {
    code: KeyCode,
    modifiers: KeyModifiers,
}

impl From<KeyEvent> for Key {
    /// A character already says whether shift was held, and terminals differ on whether they say it again.
    fn from(KeyEvent { code, modifiers, .. }: KeyEvent) -> Self {
        let is_character = matches!(code, KeyCode::Char(_));
        Self { code, modifiers: if is_character { modifiers - KeyModifiers::SHIFT } else { modifiers } }
    }
}

impl From<Key> for KeyEvent {
    fn from(key: Key) -> Self {
        Self::new(key.code, key.modifiers)
    }
}

impl FromStr for Key {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Ok(character) = text.parse() {
            return Ok(Self { code: KeyCode::Char(character), modifiers: KeyModifiers::NONE });
        }
        let combination: Option<KeyCombination> = crokey::parse(&text.replace('+', "-")).ok();
        let single = combination.filter(|combination| combination.is_ansi_compatible());
        single
            .map(|single| Into::<KeyEvent>::into(single).into())
            .ok_or_else(|| format!("{text:?} is not a key, such as \"x\", \"ctrl-x\", \"enter\" or \"f5\""))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (modifier, prefix) in
            [(KeyModifiers::CONTROL, "ctrl-"), (KeyModifiers::ALT, "alt-"), (KeyModifiers::SHIFT, "shift-")]
        {
            f.write_str(if self.modifiers.contains(modifier) { prefix } else { "" })?;
        }
        match self.code {
            KeyCode::Char(character) if character != ' ' => write!(f, "{character}"),
            KeyCode::Enter => f.write_str("enter"),
            code => f.write_str(&code.to_string().to_lowercase().replace(' ', "")),
        }
    }
}

impl Key {
    pub(super) const INTERRUPT: Self = Self { code: KeyCode::Char('c'), modifiers: KeyModifiers::CONTROL };

    pub(super) fn code(self) -> KeyCode {
        self.code
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Keys(Vec<(Key, Action)>);

impl Default for Keys {
    fn default() -> Self {
        let bindings =
            |action: Action| action.row().0.split(' ').filter_map(move |key| Some((key.parse().ok()?, action)));
        Self(Action::iter().flat_map(bindings).collect())
    }
}

impl Keys {
    /// The defaults, with some actions' keys replaced. A key that is taken leaves its old action, even if that has no other.
    pub fn rebound(bindings: &[(Action, Vec<Key>)]) -> Result<Self, String> {
        let mut chosen = Self(Vec::new());
        for (key, action) in bindings.iter().flat_map(|(action, keys)| keys.iter().map(|&key| (key, *action))) {
            if key == Key::INTERRUPT && action != Action::Quit {
                return Err(format!("{key} always quits, so it cannot be given to `{action}`"));
            }
            if let Some(other) = chosen.action(key).filter(|&other| other != action) {
                return Err(format!("the key {key} is given to both `{other}` and `{action}`"));
            }
            chosen.0.push((key, action));
        }
        let mut defaults = Self::default().0;
        defaults.retain(|&(key, action)| {
            chosen.action(key).is_none() && bindings.iter().all(|(rebound, _)| *rebound != action)
        });
        chosen.0.extend(defaults);
        Ok(chosen)
    }

    pub fn action(&self, key: Key) -> Option<Action> {
        self.0.iter().find(|(bound, _)| *bound == key).map(|&(_, action)| action)
    }

    pub fn of(&self, action: Action) -> impl Iterator<Item = Key> {
        self.0.iter().filter(move |(_, bound)| *bound == action).map(|&(key, _)| key)
    }

    /// The first key of an action, for use in a sentence.
    pub(super) fn name(&self, action: Action) -> String {
        self.of(action).next().map_or_else(|| format!("(no key for {action})"), |key| key.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_default_key_parses_and_has_one_action() {
        let keys = Keys::default();
        for action in Action::iter() {
            assert_eq!(keys.of(action).map(|key| key.to_string()).collect::<Vec<_>>().join(" "), action.row().0);
            assert!(keys.of(action).all(|key| keys.action(key) == Some(action)), "{action}");
        }
    }

    #[test]
    fn a_rebound_key_leaves_its_old_action() {
        let key = |text: &str| text.parse::<Key>().unwrap();
        let keys = Keys::rebound(&[(Action::Quit, vec![key("j"), key("Ctrl+Q"), key("shift-x")])]).unwrap();
        assert_eq!(
            ["j", "ctrl-q", "X", "q"].map(|text| keys.action(key(text))),
            [Some(Action::Quit), Some(Action::Quit), Some(Action::Quit), None]
        );
    }
}
