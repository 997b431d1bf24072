//! Charts as inline SVG, drawn by plotters.
//!
//! The colours read on both white and near-black, and markers differ in shape for printing in grey. What is
//! drawn in black takes the page's text colour.

use std::ops::Range;

use anyhow::Result;
use askama::Template;
use plotters::{
    coord::{
        Shift,
        ranged1d::{DefaultFormatting, KeyPointHint},
        types::RangedCoordf64,
    },
    element::DashedPathElement,
    prelude::*,
    style::text_anchor::{HPos, Pos, VPos},
};

use crate::{analysis::number, api::status::shorten, output::report::document::LegendEntry};

pub const COLORS: [RGBColor; 8] = [
    RGBColor(0x2f, 0x7e, 0xd8),
    RGBColor(0xe0, 0x8a, 0x00),
    RGBColor(0x12, 0xa0, 0x7a),
    RGBColor(0xcc, 0x5f, 0xa0),
    RGBColor(0x8b, 0x6f, 0xe0),
    RGBColor(0xa8, 0x6b, 0x3c),
    RGBColor(0x3f, 0xb3, 0xcf),
    RGBColor(0x94, 0x9c, 0x2a),
];
pub const GREY: RGBColor = RGBColor(0x96, 0x9c, 0xa6);
pub const RED: RGBColor = RGBColor(0xe0, 0x44, 0x3e);
const SYMBOLS: [char; 4] = ['●', '■', '▲', '◆'];
const OUTLINES: [&str; 4] = ["", "-4,-4 4,-4 4,4 -4,4", "0,-5 5,4 -5,4", "0,-5 5,0 0,5 -5,0"];
const WIDTH: u32 = 380;
const TIMELINE_WIDTH: u32 = 1000;

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

pub fn key(symbol: char, color: RGBColor, name: &str) -> LegendEntry {
    let RGBColor(red, green, blue) = color;
    LegendEntry {
        symbol,
        color: format!("#{red:02x}{green:02x}{blue:02x}"),
        name: shorten(name, 200),
        series: None,
    }
}

fn svg(size: (u32, u32), draw: impl FnOnce(&Area<'_>) -> Result<()>) -> Result<String> {
    let mut text = String::new();
    draw(&SVGBackend::with_string(&mut text, size).into_drawing_area())?;
    // Quotes in labels are escaped, so this finds attributes only.
    Ok(text.replace("\"#000000\"", "\"currentColor\"").replace(" font-family=\"sans-serif\"", ""))
}

fn text_style(opacity: f64) -> TextStyle<'static> {
    let mut style = TextStyle::from(("sans-serif", 15.5));
    style.color.alpha = opacity;
    style
}

fn anchored(opacity: f64, side: HPos) -> TextStyle<'static> {
    text_style(opacity).pos(Pos::new(side, VPos::Center))
}

/// Shortens a name to the width of `max` lower-case letters.
/// A long one first loses the names of its matrix axes,
/// since their values tell candidates apart, and then its middle.
fn fit_name(name: &str, max: usize) -> String {
    let width = |c: &char| if c.is_lowercase() || *c == '/' { 4 } else { 5 };
    let fits = |text: &str| text.chars().map(|c| width(&c)).sum::<usize>() <= 4 * max;
    let whole = shorten(name, 1000);
    let values = whole.split('/').map(|part| part.split_once('=').map_or(part, |(_, value)| value));
    let values = Vec::from_iter(values).join("/");
    if let Some(short) = [&whole, &values].into_iter().find(|text| fits(text)) {
        return short.clone();
    }
    let (all, kept) = (Vec::from_iter(values.chars()), max * 2 / 5);
    all[..kept].iter().chain(&['…']).chain(&all[all.len() - kept..]).collect()
}

/// From zero, or logarithmic where small values would otherwise vanish.
#[derive(Clone)]
struct Axis {
    range: Range<f64>,
    logarithmic: bool,
}

impl Axis {
    fn from_zero(values: impl Iterator<Item = f64>) -> Self {
        let high = values.filter(|value| value.is_finite()).fold(0.0, f64::max);
        // plotters looks for its ticks without end on a range that is empty or infinite.
        let high = if high > 0.0 { high.clamp(1e-9, 1e15) } else { 1.0 };
        Self { range: 0.0..high * 1.06, logarithmic: false }
    }

    fn over(values: impl Iterator<Item = f64> + Clone) -> Self {
        let linear = Self::from_zero(values.clone());
        let low = values.fold(f64::INFINITY, f64::min);
        if low > 1e-9 && linear.range.end > 15.0 * low {
            Self { range: low / 1.25..linear.range.end * 1.2, logarithmic: true }
        } else {
            linear
        }
    }

    fn title(&self, unit: &str) -> String {
        if self.logarithmic { format!("{unit} (log scale)") } else { unit.into() }
    }
}

impl Ranged for Axis {
    type FormatOption = DefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, pixels: (i32, i32)) -> i32 {
        let scaled = |value: f64| if self.logarithmic { value.ln() } else { value };
        let Range { start, end } = self.range;
        RangedCoordf64::from(scaled(start)..scaled(end))
            .map(&scaled(value.clamp(start, end)), pixels)
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        if !self.logarithmic {
            return RangedCoordf64::from(self.range()).key_points(hint);
        }
        let ticks = |steps: &[f64]| -> Vec<f64> {
            let all = (-9..17).flat_map(|power| steps.iter().map(move |x| x * 10f64.powi(power)));
            all.filter(|tick| self.range.contains(tick)).collect()
        };
        let fine = [ticks(&[1.0, 2.0, 5.0]), ticks(&[1.0, 3.0])];
        fine.into_iter().find(|all| all.len() <= hint.max_num_points()).unwrap_or(ticks(&[1.0]))
    }

    fn range(&self) -> Range<f64> {
        self.range.clone()
    }
}

fn tick(value: &f64) -> String {
    let short = |value: f64| crate::api::status::rounded(value).to_string();
    match *value {
        1e6.. => short(value / 1e6) + "M",
        1e4.. => short(value / 1e3) + "k",
        _ => short(*value),
    }
}

/// For a chart of rows, which has no y axis.
fn draw_x_axis(
    chart: &mut ChartContext<'_, SVGBackend<'_>, Cartesian2d<Axis, RangedCoordf64>>,
    max_labels: usize,
    unit: &str,
) -> Result<()> {
    chart
        .configure_mesh()
        .disable_y_mesh()
        .disable_y_axis()
        .x_labels(max_labels)
        .x_label_formatter(&tick)
        .x_desc(unit)
        .label_style(text_style(0.7))
        .axis_style(BLACK.mix(0.4))
        .bold_line_style(BLACK.mix(0.08))
        .light_line_style(TRANSPARENT)
        .draw()?;
    Ok(())
}

pub struct Bar {
    pub name: String,
    pub value: f64,
    pub interval: Option<Range<f64>>,
    /// The value in figures.
    pub text: String,
    pub color: RGBColor,
}

/// Each name is above its bar, where a long one has room.
pub fn bars(bars: &[Bar], unit: &str, limit: Option<f64>) -> Result<String> {
    let rows = bars.len().max(1) as f64;
    let row_height = (204.0 / rows).clamp(34.0, 56.0);
    let ends = bars.iter().filter_map(|bar| Some(bar.interval.as_ref()?.end));
    let axis = Axis::from_zero(bars.iter().map(|bar| bar.value).chain(ends).chain(limit));
    let end = axis.range.end;
    svg((WIDTH, (rows * row_height) as u32 + 52), |area| {
        let mut chart = ChartBuilder::on(area)
            .margin(6)
            .margin_right(16)
            .x_label_area_size(40)
            .build_cartesian_2d(axis, rows..0.0)?;
        draw_x_axis(&mut chart, 6, unit)?;
        let plot = chart.plotting_area();
        if let Some(limit) = limit {
            plot.draw(&DashedPathElement::new(
                [(limit, 0.0), (limit, rows)],
                5,
                4,
                RED.stroke_width(2),
            ))?;
        }
        for (row, bar) in bars.iter().enumerate() {
            let at = |pixels: f64| row as f64 + 0.5 + pixels / row_height;
            let max_letters = 48_usize.saturating_sub(bar.text.chars().count()).max(12);
            let (left, right) = (anchored(1.0, HPos::Left), anchored(1.0, HPos::Right));
            plot.draw(&Text::new(fit_name(&bar.name, max_letters), (0.0, at(-9.0)), left))?;
            plot.draw(&Text::new(bar.text.clone(), (end, at(-9.0)), right))?;
            plot.draw(&Rectangle::new(
                [(0.0, at(0.0)), (bar.value, at(13.0))],
                bar.color.filled(),
            ))?;
            if let Some(Range { start, end }) = bar.interval {
                let style = BLACK.filled();
                plot.draw(&ErrorBar::new_horizontal(at(6.5), start, bar.value, end, style, 7))?;
            }
        }
        Ok(())
    })
}

pub struct Series {
    pub name: String,
    /// Its place among the colours and the shapes.
    pub index: usize,
    pub points: Vec<(f64, f64)>,
    /// The load of each point, where that is not one of its two values.
    pub loads: Vec<String>,
}

/// The series of a chart, in pixels. plotters cannot group shapes or give them titles, which the
/// page needs to hide a series and to show values.
#[derive(Template)]
#[template(path = "marks.html")]
struct Marks {
    all: Vec<SeriesMarks>,
}

struct SeriesMarks {
    index: usize,
    color: String,
    /// Empty for a circle.
    outline: &'static str,
    /// The corners of its line.
    line: Vec<(i32, i32)>,
    marks: Vec<Mark>,
}

struct Mark {
    x: i32,
    y: i32,
    values: String,
}

impl Series {
    fn color(&self) -> RGBColor {
        COLORS[self.index % COLORS.len()]
    }

    pub fn key(&self) -> LegendEntry {
        let key = key(SYMBOLS[self.index % SYMBOLS.len()], self.color(), &self.name);
        LegendEntry { series: Some(self.index), ..key }
    }

    fn marks(&self, lines: &Lines<'_>, pixel: impl Fn(&(f64, f64)) -> (i32, i32)) -> SeriesMarks {
        let LegendEntry { name, color, .. } = self.key();
        let mark = |(place, point): (usize, &(f64, f64))| {
            let load = self.loads.get(place).map(|load| format!(" at {load}")).unwrap_or_default();
            let ((x, y), (across, up)) = (pixel(point), (number(point.0), number(point.1)));
            let values = format!("{name}{load}\n{up} {}\n{across} {}", lines.y_unit, lines.x_unit);
            Mark { x, y, values }
        };
        let line = match lines.steps_until {
            Some(end) => as_steps(&self.points, end),
            None => self.points.clone(),
        };
        SeriesMarks {
            index: self.index,
            line: line.iter().map(&pixel).collect(),
            outline: OUTLINES[self.index % OUTLINES.len()],
            marks: self.points.iter().enumerate().map(mark).collect(),
            color,
        }
    }
}

/// Each value holds until the next point, and the last one until `end`.
fn as_steps(points: &[(f64, f64)], end: f64) -> Vec<(f64, f64)> {
    let ends = points.iter().skip(1).map(|next| next.0).chain([end]);
    points.iter().zip(ends).flat_map(|(&(x, y), end)| [(x, y), (end.max(x), y)]).collect()
}

#[derive(Default)]
pub struct Lines<'a> {
    pub series: &'a [Series],
    pub x_unit: &'a str,
    pub y_unit: &'a str,
    /// Where to draw a red horizontal line.
    pub limit: Option<f64>,
    /// Points to circle and join.
    pub frontier: &'a [(f64, f64)],
    /// Draws each series as steps, up to this value of x.
    pub steps_until: Option<f64>,
}

impl Lines<'_> {
    pub fn draw(&self) -> Result<String> {
        let points = self.series.iter().flat_map(|series| &series.points).chain(self.frontier);
        let across = points.clone().map(|point| point.0);
        let x = match self.steps_until {
            Some(end) => Axis::from_zero(across.chain([end])),
            None => Axis::over(across),
        };
        let y = Axis::over(points.map(|point| point.1).chain(self.limit));
        let mut all = Vec::new();
        let axes = svg((WIDTH, 256), |area| {
            let mut chart = ChartBuilder::on(area)
                .margin(6)
                .margin_right(16)
                .x_label_area_size(40)
                .y_label_area_size(62)
                .build_cartesian_2d(x.clone(), y.clone())?;
            chart
                .configure_mesh()
                .x_labels(7)
                .y_labels(7)
                .x_label_formatter(&tick)
                .y_label_formatter(&tick)
                .x_desc(x.title(self.x_unit))
                .y_desc(y.title(self.y_unit))
                .label_style(text_style(0.7))
                .axis_style(BLACK.mix(0.4))
                .bold_line_style(BLACK.mix(0.08))
                .light_line_style(TRANSPARENT)
                .draw()?;
            let plot = chart.plotting_area();
            if let Some(limit) = self.limit {
                let ends = [(x.range.start, limit), (x.range.end, limit)];
                plot.draw(&DashedPathElement::new(ends, 5, 4, RED.stroke_width(2)))?;
            }
            plot.draw(&PathElement::new(self.frontier, BLACK.mix(0.16).stroke_width(7)))?;
            all.extend(self.series.iter().map(|own| own.marks(self, |at| chart.backend_coord(at))));
            for point in self.frontier {
                plot.draw(&Circle::new(*point, 8, BLACK.mix(0.8)))?;
            }
            Ok(())
        })?;
        Ok(axes.replace("</svg>", &(Marks { all }.render()? + "</svg>")))
    }
}

/// One row of a timeline.
pub struct TimelineRow {
    pub name: String,
    /// Later ones are drawn over earlier ones.
    pub spans: Vec<(Range<f64>, RGBColor)>,
}

/// Rows lose their names once there are too many to read.
pub fn timeline(trials: &[TimelineRow], unit: &str) -> Result<String> {
    let rows = trials.len().max(1) as f64;
    let is_named = trials.len() <= 40;
    let longest = trials.iter().map(|trial| trial.name.chars().count().min(44)).max().unwrap_or(0);
    let names = if is_named { 7 * longest as u32 + 12 } else { 0 };
    let ends = trials.iter().flat_map(|trial| &trial.spans).map(|(span, _)| span.end);
    svg((TIMELINE_WIDTH, if is_named { 22 * rows as u32 } else { 400 } + 52), |area| {
        let mut chart = ChartBuilder::on(area)
            .margin(6)
            .margin_left(names + 6)
            .x_label_area_size(40)
            .build_cartesian_2d(Axis::from_zero(ends), rows..0.0)?;
        draw_x_axis(&mut chart, 12, unit)?;
        let half_height = if is_named { 7 } else { (160 / trials.len()).max(1) as i32 };
        for (row, trial) in trials.iter().enumerate() {
            let at = |time: f64| chart.backend_coord(&(time, row as f64 + 0.5));
            let (origin, middle) = at(0.0);
            if is_named {
                let style = anchored(1.0, HPos::Right);
                area.draw(&Text::new(fit_name(&trial.name, 44), (origin - 8, middle), style))?;
            }
            for (span, color) in &trial.spans {
                let (from, to) = (at(span.start).0, at(span.end).0);
                // What is under a pixel wide is left out, unless that would empty its row.
                if to > from || span == &trial.spans[0].0 || *color == RED {
                    let corners = [
                        (from, middle - half_height),
                        (to.max(from + if *color == RED { 6 } else { 1 }), middle + half_height),
                    ];
                    area.draw(&Rectangle::new(corners, color.filled()))?;
                }
            }
        }
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_name_keeps_what_tells_it_apart() {
        let name = "FP8/tp4x2/max-num-seqs=128/VLLM_ATTENTION_BACKEND=FLASHINFER";
        assert_eq!(fit_name(name, 80), name);
        assert_eq!(fit_name(name, 40), "FP8/tp4x2/128/FLASHINFER");
        assert_eq!(fit_name(name, 15), "FP8/tp…HINFER");
    }

    #[test]
    fn a_step_holds_until_the_next_and_the_last_until_the_end() {
        let corners = [(1.0, 5.0), (3.0, 5.0), (3.0, 7.0), (4.0, 7.0)];
        assert_eq!(as_steps(&[(1.0, 5.0), (3.0, 7.0)], 4.0), corners);
    }

    #[test]
    fn extreme_and_non_finite_values_can_be_drawn() {
        let odd = [0.0, -1.0, 1e-300, 1.0, 1e300, f64::INFINITY, f64::NAN];
        for (a, b) in odd.into_iter().flat_map(|a| odd.map(|b| (a, b))) {
            let (name, text) = ("<b>".to_string(), String::new());
            let bar = Bar { name, value: a, interval: Some(a..b), text, color: RED };
            assert!(bars(&[bar], "", Some(b)).unwrap().contains("&lt;b&gt;"));
            let (name, points) = ("<b>".into(), vec![(a, b), (b, a)]);
            let series = [Series { name, index: 1, points, loads: Vec::new() }];
            let lines = Lines { series: &series, limit: Some(a), ..Lines::default() };
            let svg = lines.draw().unwrap();
            assert_eq!(["<polygon", "<b>"].map(|part| svg.matches(part).count()), [2, 0]);
        }
    }
}
