//! Prints what each sandbox tier guarantees, for `doctor`.

use serde_json::{Map, Value};
use skillbridge_base::sandbox::{Guarantee, Mechanism, Tier};

use super::output::{BOLD, Output, Stream};

/// What enforces a guarantee in each of [`Tier::ALL`], on a kernel with this Landlock ABI.
fn mechanisms(guarantee: &Guarantee, abi: u32) -> [&'static str; 3] {
    Tier::ALL.map(|tier| {
        let is_unavailable = tier.features().native && abi < Mechanism::OLDEST_ABI;
        if is_unavailable { "unavailable" } else { guarantee.mechanism(tier).at(abi) }
    })
}

pub(super) fn table(abi: u32) -> Vec<Map<String, Value>> {
    let row = |guarantee: &Guarantee| {
        let by_tier = Tier::ALL.map(Tier::name).into_iter().zip(mechanisms(guarantee, abi));
        let cells = [("guarantee", guarantee.text)].into_iter().chain(by_tier);
        cells.map(|(key, text)| (key.into(), text.into())).collect()
    };
    Guarantee::ALL.iter().map(row).collect()
}

pub(super) fn print(abi: u32, out: &mut Output) {
    let line = |label: &str, [a, b, c]: [&str; 3]| format!("{label:<47}{a:<18}{b:<25}{c}");
    let heading = line(&format!("Guaranteed at Landlock ABI {abi}, by"), Tier::ALL.map(Tier::name));
    out.print(Stream::Out, BOLD, &heading, "");
    for guarantee in Guarantee::ALL {
        out.line(line(guarantee.text, mechanisms(guarantee, abi)));
    }
}
