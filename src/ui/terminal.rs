//! The real terminal: taken over, drawn on, and given back.

use std::{
    io::{self, BufWriter, Stdout},
    mem::ManuallyDrop,
    sync::atomic::{AtomicBool, Ordering::SeqCst},
    time::Duration,
};

use crossterm::{
    cursor,
    event::{self, Event, KeyEventKind, MouseEventKind},
    execute,
    style::Print,
    terminal::{self, ClearType},
};
use ratatui::backend::CrosstermBackend;
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    process::{Signal, getpid, kill_process},
};

use super::{App, Key};
use crate::model::Text;

// Buttons and wheel only: crossterm's own mouse capture also reports every movement, which floods a slow link.
const MOUSE_ON: &str = "\x1b[?1000h\x1b[?1006h";
const MOUSE_OFF: &str = "\x1b[?1006l\x1b[?1000l";
const SAVE_TITLE: &str = "\x1b[22;0t";
const RESTORE_TITLE: &str = "\x1b[23;0t";

/// How long the keyboard takes to change hands when the terminal is lent, and when it is given back.
const HANDOVER: Duration = Duration::from_millis(250);

static IS_TAKEN: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    Key(Key),
    Paste(Text),
    WheelUp,
    WheelDown,
    Resize,
}

pub struct Terminal {
    /// Never dropped: ratatui's drop prints if the terminal has gone, and printing then panics.
    screen: ManuallyDrop<ratatui::Terminal<CrosstermBackend<BufWriter<Stdout>>>>,
    mouse: bool,
}

impl Terminal {
    pub fn open(mouse: bool) -> io::Result<Self> {
        let report_panic = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            Self::restore();
            report_panic(panic);
            // A dashboard whose poller has died must not stay up.
            std::process::exit(101);
        }));
        // From its first poll on crossterm hears SIGWINCH, which `lend` relies on.
        event::poll(Duration::ZERO)?;
        let screen = ratatui::Terminal::new(CrosstermBackend::new(BufWriter::with_capacity(1 << 16, io::stdout())))?;
        let mut terminal = Self { screen: ManuallyDrop::new(screen), mouse };
        terminal.take_over()?;
        Ok(terminal)
    }

    /// Also repairs the screen after the program has been stopped and continued.
    pub fn take_over(&mut self) -> io::Result<()> {
        Self::restore();
        IS_TAKEN.store(true, SeqCst);
        terminal::enable_raw_mode()?;
        let mouse = if self.mouse { MOUSE_ON } else { "" };
        execute!(
            io::stdout(),
            terminal::EnterAlternateScreen,
            Print(SAVE_TITLE),
            Print(mouse),
            event::EnableBracketedPaste,
            terminal::Clear(ClearType::All)
        )?;
        // Forgets what was drawn, so that the next frame is drawn whole.
        self.screen.swap_buffers();
        Ok(())
    }

    pub fn restore() {
        if IS_TAKEN.swap(false, SeqCst) {
            // These fail only if the terminal has gone, and then there is nothing to restore.
            let _ = terminal::disable_raw_mode();
            let _ = execute!(
                io::stdout(),
                Print(MOUSE_OFF),
                event::DisableBracketedPaste,
                Print(RESTORE_TITLE),
                terminal::LeaveAlternateScreen,
                cursor::Show
            );
        }
    }

    /// Stops the process, and returns when the shell continues it.
    pub fn suspend(&mut self) -> io::Result<()> {
        Self::restore();
        kill_process(getpid(), Signal::STOP)?;
        self.take_over()
    }

    /// Gives the ordinary screen and the keyboard to another program for as long as `borrow` takes.
    pub fn lend(&mut self, borrow: impl FnOnce()) -> io::Result<()> {
        Self::restore();
        // The wait for input that is under way would take the first keys. It ends at a resize.
        kill_process(getpid(), Signal::WINCH)?;
        std::thread::sleep(HANDOVER);
        borrow();
        self.take_over()
    }

    pub fn draw(&mut self, app: &App) -> io::Result<()> {
        self.screen.draw(|frame| app.draw(frame.buffer_mut())).map(drop)
    }

    /// Blocks until there is input. After a hang-up crossterm may never return, so call it on a thread of its own.
    pub fn read_input() -> io::Result<Input> {
        loop {
            // While the terminal is lent, what is typed is not ours.
            if !IS_TAKEN.load(SeqCst) {
                std::thread::sleep(HANDOVER);
                continue;
            }
            // It has no time limit, because crossterm spins through the last millisecond of one.
            return Ok(match event::read()? {
                Event::Key(key) if key.kind != KeyEventKind::Release => Input::Key(key.into()),
                Event::Mouse(mouse) if mouse.kind == MouseEventKind::ScrollUp => Input::WheelUp,
                Event::Mouse(mouse) if mouse.kind == MouseEventKind::ScrollDown => Input::WheelDown,
                Event::Paste(text) => Input::Paste(text.into()),
                Event::Resize(..) => Input::Resize,
                _ => continue,
            });
        }
    }

    /// A terminal can go without SIGHUP being sent.
    pub fn has_hung_up() -> bool {
        let stdout = io::stdout();
        let mut watched = [PollFd::new(&stdout, PollFlags::empty())];
        poll(&mut watched, Some(&Timespec::default())).is_ok()
            && watched[0].revents().intersects(PollFlags::HUP | PollFlags::ERR)
    }

    pub fn ring() -> io::Result<()> {
        execute!(io::stdout(), Print('\x07'))
    }

    pub fn set_title(title: &Text) -> io::Result<()> {
        execute!(io::stdout(), Print(format_args!("\x1b]2;{title}\x1b\\")))
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        Self::restore();
    }
}
