use crate::model::{MINUTE, Seconds, Series, Time};

/// Short of a full cell, so that sparklines on neighbouring rows do not merge.
const BARS: [char; 6] = ['▁', '▂', '▃', '▄', '▅', '▆'];

/// About `span` seconds in `width` cells, with gaps left blank. It runs from `bottom` up to its peak, or to `least_top` if that is higher.
pub fn sparkline(
    series: &Series,
    (now, span): (Time, Seconds),
    width: usize,
    (bottom, least_top): (f64, f64),
) -> String {
    let step = (span / width.max(1) as Seconds / series.period()).max(1) * series.period();
    // CloudWatch's last two minutes are never published yet, and a live count is a few seconds old.
    let newest = series.latest().map_or(now, |(at, _)| at).max(now - 2 * MINUTE);
    let end = newest.floor(step) + step;
    let peaks: Vec<_> =
        (0..width as Seconds).rev().map(|back| series.peak(end - (back + 1) * step, end - back * step)).collect();
    let top = peaks.iter().flatten().fold(least_top.max(f64::MIN_POSITIVE), |top, &peak| top.max(peak));
    peaks
        .iter()
        .map(|peak| peak.map_or(' ', |peak| BARS[(((peak - bottom) / (top - bottom) * 5.0).round() as usize).min(5)]))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn peaks_and_gaps_survive() {
        let values =
            (0..60).map(|minute| (!(20..40).contains(&minute)).then_some(if minute == 47 { 70.0 } else { 10.0 }));
        assert_eq!(sparkline(&Series::new(0.into(), MINUTE, values), (3660.into(), 3600), 6, (0.0, 0.0)), "▂▂  ▆▂");
    }
}
