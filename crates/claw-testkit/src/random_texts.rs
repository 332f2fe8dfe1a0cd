//! Texts for property tests.

/// Returns 2,000 texts, each of up to 16 of `pieces` in random order. They are the same on every run.
pub fn random_texts<'a>(pieces: &'a [&str]) -> impl Iterator<Item = String> + 'a {
    let mut random = fastrand::Rng::with_seed(1);
    (0..2000).map(move |_| {
        (0..random.usize(1..=16)).filter_map(|_| random.choice(pieces).copied()).collect()
    })
}
