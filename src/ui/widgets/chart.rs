//! A time chart in braille dots. Gaps stay gaps, and downsampling keeps peaks.

use ratatui::{buffer::Buffer, layout::Rect};

use super::time_axis;
use crate::{
    model::{Levels, Seconds, Series, Time, units::Unit},
    ui::{Ink, view::View},
};

const GUTTER: u16 = 7;
/// The bit for each dot of a braille cell, by column and then by row from the top.
const DOTS: [[u8; 4]; 2] = [[0x01, 0x02, 0x04, 0x40], [0x08, 0x10, 0x20, 0x80]];

pub struct Trace {
    pub label: String,
    pub series: Series,
    pub ink: Ink,
    /// Its value now, where that is not simply its last point.
    pub figure: Option<f64>,
}

pub struct Chart {
    /// One alone is filled; several are lines, with the first on top.
    pub traces: Vec<Trace>,
    /// The first trace as it was on an earlier day.
    pub behind: Option<Series>,
    pub unit: Unit,
    /// Where the axis starts. Above zero, a trace is a line and is not filled.
    pub bottom: f64,
    pub from: Time,
    pub to: Time,
    pub levels: Levels,
    /// Whether a fill takes the colour of the thresholds that it rises past.
    pub is_graded: bool,
    pub cursor: Option<Time>,
    /// When suspects were made.
    pub marks: Vec<Time>,
    /// A straight line from the last point towards what is forecast.
    pub forecast: Option<[(Time, f64); 2]>,
}

/// The dots of a plot area, and each cell's ink.
struct Canvas {
    area: Rect,
    bottom: f64,
    top: f64,
    cells: Vec<(u8, Ink)>,
}

impl Canvas {
    fn columns(&self) -> usize {
        2 * usize::from(self.area.width)
    }

    fn height_of(&self, value: f64) -> usize {
        (((value - self.bottom) / (self.top - self.bottom)).clamp(0.0, 1.0) * (4.0 * f64::from(self.area.height) - 1.0))
            .round() as usize
    }

    fn dot(&mut self, x: usize, height: usize, ink: Ink) {
        let y = 4 * usize::from(self.area.height) - 1 - height;
        let cell = &mut self.cells[y / 4 * usize::from(self.area.width) + x / 2];
        *cell = (cell.0 | DOTS[x % 2][y % 4], ink);
    }
}

impl Chart {
    pub fn new(traces: Vec<Trace>, unit: Unit, from: Time, to: Time) -> Self {
        Self {
            traces,
            behind: None,
            unit,
            bottom: 0.0,
            from,
            to,
            levels: Levels::default(),
            is_graded: false,
            cursor: None,
            marks: Vec::new(),
            forecast: None,
        }
    }

    pub fn draw(&self, view: &View, area: Rect, buffer: &mut Buffer) {
        if area.width < GUTTER + 6 || area.height < 2 {
            return;
        }
        let plot = Rect { x: area.x + GUTTER, width: area.width - GUTTER, height: area.height - 1, ..area };
        let mut canvas = Canvas {
            area: plot,
            bottom: self.bottom,
            top: self.top(),
            cells: vec![(0, Ink::Text); plot.area() as usize],
        };
        self.draw_guides(view, &canvas, buffer);
        self.draw_forecast(&mut canvas);
        self.behind.iter().for_each(|series| self.draw_trace(series, Ink::Muted, false, &mut canvas));
        let is_filled = self.traces.len() == 1 && self.behind.is_none() && self.bottom == 0.0;
        self.traces.iter().rev().for_each(|trace| self.draw_trace(&trace.series, trace.ink, is_filled, &mut canvas));
        for (position, &(dots, ink)) in plot.positions().zip(&canvas.cells).filter(|(_, (dots, _))| *dots != 0) {
            buffer[position]
                .set_char(char::from_u32(0x2800 + u32::from(dots)).unwrap_or(' '))
                .set_style(view.theme().ink(ink));
        }
        for x in self.marks.iter().filter_map(|&at| self.column_of(at, plot.width.into())) {
            (plot.top()..plot.bottom()).for_each(|y| {
                buffer.set_string(
                    plot.x + x as u16,
                    y,
                    if y == plot.top() { "▼" } else { "┊" },
                    view.theme().ink(Ink::Warning),
                );
            });
        }
        if let Some(x) = self.cursor.and_then(|at| self.column_of(at, plot.width.into())) {
            (plot.top()..plot.bottom())
                .for_each(|y| buffer.set_string(plot.x + x as u16, y, "│", view.theme().bold(Ink::Text)));
        }
        let zone = view.look.zone.format(self.to, "%Z");
        buffer.set_stringn(area.x, plot.bottom(), format!("{zone:>6}"), GUTTER.into(), view.theme().ink(Ink::Muted));
        time_axis::draw(view, self.from, self.to, Rect { y: plot.bottom(), height: 1, ..plot }, buffer);
    }

    /// A round value above the data and the first threshold.
    fn top(&self) -> f64 {
        let peaks = self
            .traces
            .iter()
            .map(|trace| &trace.series)
            .chain(&self.behind)
            .filter_map(|series| series.peak(self.from, self.to));
        let forecast = self.forecast_at(self.to).or(self.forecast.map(|[_, (_, end)]| end));
        let highest = peaks.chain(self.levels.first()).chain(forecast).fold(0.0, f64::max);
        let (size, steps): (f64, &[f64]) = match self.unit {
            _ if self.bottom > 0.0 => return highest,
            Unit::Seconds if highest > 86_400.0 => (86_400.0, &[2.0, 4.0, 8.0, 14.0]),
            Unit::Seconds if highest > 3600.0 => (3600.0, &[2.0, 3.0, 4.0, 6.0, 8.0, 12.0, 24.0]),
            Unit::Seconds if highest > 60.0 => (60.0, &[2.0, 4.0, 6.0, 10.0, 20.0, 30.0, 40.0, 60.0]),
            Unit::Share if highest > 1.0 => (1.0, &[1.2, 1.6, 2.0]),
            Unit::Share if highest <= 0.0 => (1.0, &[1.0]),
            _ if highest <= 0.0 => (1.0, &[2.0]),
            Unit::Count | Unit::Seconds if highest <= 2.0 => (1.0, &[2.0]),
            _ => (10_f64.powf(highest.log10().floor()), &[1.0, 2.0, 4.0, 6.0, 8.0, 10.0]),
        };
        steps.iter().map(|step| step * size).find(|&top| top >= highest).unwrap_or(highest)
    }

    fn column_of(&self, at: Time, columns: usize) -> Option<usize> {
        (self.from..self.to)
            .contains(&at)
            .then(|| ((at - self.from) * columns as Seconds / (self.to - self.from)) as usize)
    }

    fn time_of(&self, x: usize, columns: usize) -> Time {
        self.from + (self.to - self.from) * x as Seconds / columns as Seconds
    }

    fn draw_guides(&self, view: &View, canvas: &Canvas, buffer: &mut Buffer) {
        let (plot, theme) = (canvas.area, view.theme());
        let row_of = |value| plot.bottom() - 1 - (canvas.height_of(value) / 4) as u16;
        let mut label = |value: f64, ink: Ink| {
            buffer.set_stringn(
                plot.x - GUTTER,
                row_of(value),
                format!("{:>6}", self.unit.show(value)),
                usize::from(GUTTER) - 1,
                theme.ink(ink),
            );
        };
        [canvas.bottom, canvas.bottom.midpoint(canvas.top), canvas.top]
            .into_iter()
            .step_by(if plot.height >= 7 { 1 } else { 2 })
            .for_each(|value| label(value, Ink::Muted));
        let levels = [(self.levels.warning, Ink::Warning), (self.levels.critical, Ink::Critical)];
        let levels =
            levels.into_iter().filter_map(|(level, ink)| Some((level.filter(|&level| level <= canvas.top)?, ink)));
        levels.clone().for_each(|(level, ink)| label(level, ink));
        levels.for_each(|(level, ink)| {
            buffer.set_string(plot.x, row_of(level), "╌".repeat(plot.width.into()), theme.ink(ink));
        });
    }

    fn draw_trace(&self, series: &Series, ink: Ink, is_filled: bool, canvas: &mut Canvas) {
        let columns = canvas.columns();
        let mut previous = None;
        for x in 0..columns {
            let value = sample(series, self.time_of(x, columns), self.time_of(x + 1, columns));
            let height = value.map(|value| canvas.height_of(value));
            if let Some((value, height)) = value.zip(height) {
                let joins = if is_filled { 0 } else { previous.unwrap_or(height) };
                for y in height.min(joins)..=height.max(joins) {
                    let grade = self.grade(|level| value >= level && y >= canvas.height_of(level));
                    canvas.dot(x, y, grade.filter(|_| ink != Ink::Muted).unwrap_or(ink));
                }
            }
            previous = height;
        }
    }

    fn grade(&self, is_past: impl Fn(f64) -> bool) -> Option<Ink> {
        let levels = [(self.levels.critical, Ink::Critical), (self.levels.warning, Ink::Warning)];
        levels.into_iter().find(|(level, _)| self.is_graded && level.is_some_and(&is_past)).map(|(_, ink)| ink)
    }

    fn forecast_at(&self, at: Time) -> Option<f64> {
        let [(start, from), (end, to)] = self.forecast?;
        (start..end).contains(&at).then(|| from + (to - from) * (at - start) as f64 / (end - start) as f64)
    }

    fn draw_forecast(&self, canvas: &mut Canvas) {
        for x in (0..canvas.columns()).step_by(2) {
            if let Some(value) = self.forecast_at(self.time_of(x, canvas.columns())) {
                canvas.dot(x, canvas.height_of(value), Ink::Text);
            }
        }
    }
}

/// The peak of a span that covers whole periods, or else the line between its neighbouring points.
fn sample(series: &Series, from: Time, to: Time) -> Option<f64> {
    let period = series.period();
    if to - from >= period / 2 {
        return series.peak(from, to);
    }
    let (own, earlier) = (series.at(from)?, series.at(from - period));
    let progress = ((to - from.floor(period)) as f64 / period as f64).min(1.0);
    Some(earlier.map_or(own, |earlier| earlier + (own - earlier) * progress))
}
