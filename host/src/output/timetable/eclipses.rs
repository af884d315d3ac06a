//! `eclipses.csv`, from the events that the shadows record at their edges.

use super::Cells;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use sunkeel_kernel::{Event, Scenario, Trigger};
use sunkeel_sdk::common::celestial_body;

/// The time of an entry and of an exit. They are infinite if they lie outside the run.
type Span = [f64; 2];
const WHOLE_RUN: Span = [f64::NEG_INFINITY, f64::INFINITY];

/// With a body's name after it, the silent event that samples its `sunlit` at the start, once the shadows' switches have
/// their sides. One event for all the bodies would join them into one part.
const SAMPLE: &str = "eclipse sample of ";

/// The edges so far, by body.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Log(BTreeMap<String, Shadows>);

#[derive(Clone, Default, Serialize, Deserialize)]
struct Shadows {
    /// The time of the sample, and `sunlit` then. It tells of a shadow that lasts for the whole run, and so has no edges.
    sample: Option<[f64; 2]>,
    edges: Vec<Edge>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Edge {
    time: f64,
    /// Empty for the central body.
    occulter: String,
    is_umbra: bool,
    is_entry: bool,
}

/// Makes the shadows of these bodies run, whether or not a force reads them.
pub(super) fn watch(scenario: &mut Scenario, bodies: &[String]) {
    for body in bodies {
        let reader = scenario.event(&format!("{SAMPLE}{body}"), Trigger::At(scenario.start));
        (reader.silent, reader.samples) = (true, vec![format!("{body}.body.sunlit")]);
    }
}

impl Log {
    pub fn new(bodies: &[String]) -> Self {
        Self(bodies.iter().map(|body| (body.clone(), Shadows::default())).collect())
    }

    pub fn note(&mut self, event: &Event) {
        let sampled = event.name.strip_prefix(SAMPLE).filter(|_| event.silent);
        if let Some(shadows) = sampled.and_then(|body| self.0.get_mut(body)) {
            shadows.sample = Some([event.time, event.values[0]]);
        }
        let Some(shadows) = self.0.get_mut(&event.entity).filter(|_| !event.module.is_empty()) else { return };
        let (occulter, shadow, edge) = match event.name.split('_').collect::<Vec<_>>()[..] {
            [shadow, edge] => ("", shadow, edge),
            [occulter, shadow, edge] if celestial_body(occulter).is_some() => (occulter, shadow, edge),
            _ => return,
        };
        if ["umbra", "penumbra"].contains(&shadow) && ["entry", "exit"].contains(&edge) {
            let (is_umbra, is_entry) = (shadow == "umbra", edge == "entry");
            shadows.edges.push(Edge { time: event.time, occulter: occulter.into(), is_umbra, is_entry });
        }
    }

    pub fn write(&self, is_backward: bool, cells: &mut Cells) {
        let mut rows: Vec<(&String, [f64; 4])> = Vec::new();
        for (body, shadows) in &self.0 {
            let (umbras, eclipses) = shadows.spans(is_backward);
            let mut later = &umbras[..];
            for [entry, exit] in eclipses {
                let (inside, rest) = later.split_at(later.partition_point(|umbra| umbra[0] <= exit));
                let first_entry = inside.first().map_or(f64::NAN, |umbra| umbra[0]);
                rows.push((body, [entry, first_entry, inside.last().map_or(f64::NAN, |umbra| umbra[1]), exit]));
                later = rest;
            }
        }
        rows.sort_by(|one, other| one.1[0].total_cmp(&other.1[0]));

        cells.header(&["body"], &["penumbra_entry", "umbra_entry", "umbra_exit", "penumbra_exit"], &[]);
        for (body, times) in rows {
            cells.row(std::slice::from_ref(body), &times.map(|time| time.is_finite().then_some(time)), &[]);
        }
    }
}

impl Shadows {
    /// The spans in some umbra, and those in any shadow, each in rising order.
    fn spans(&self, is_backward: bool) -> (Vec<Span>, Vec<Span>) {
        let mut edges: Vec<&Edge> = self.edges.iter().collect();
        if is_backward {
            edges.reverse();
        }
        let mut by_shadow: BTreeMap<(&str, bool), Vec<Span>> = BTreeMap::new();
        for edge in edges {
            let spans = by_shadow.entry((&edge.occulter, edge.is_umbra)).or_default();
            match spans.last_mut() {
                _ if edge.is_entry => spans.push([edge.time, f64::INFINITY]),
                Some(span) => span[1] = edge.time,
                None => spans.push([f64::NEG_INFINITY, edge.time]),
            }
        }
        let [start, sunlit] = self.sample.unwrap_or([0.0, 1.0]);
        let merged = |only_umbras: bool, starts_inside: bool| {
            let wanted = by_shadow.iter().filter(|((_, is_umbra), _)| *is_umbra || !only_umbras);
            let spans = union(wanted.flat_map(|(_, spans)| spans.iter().copied()).collect());
            let is_explained = spans.iter().any(|&[entry, exit]| (entry..=exit).contains(&start));
            if starts_inside && !is_explained { vec![WHOLE_RUN] } else { spans }
        };
        (merged(true, sunlit <= 0.0), merged(false, sunlit < 1.0))
    }
}

fn union(mut spans: Vec<Span>) -> Vec<Span> {
    spans.sort_by(|one, other| one[0].total_cmp(&other[0]));
    let mut merged: Vec<Span> = Vec::new();
    for [entry, exit] in spans {
        match merged.last_mut() {
            Some(last) if entry <= last[1] => last[1] = last[1].max(exit),
            _ => merged.push([entry, exit]),
        }
    }
    merged
}
