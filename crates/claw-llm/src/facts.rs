//! The settings under `models.NAME`.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::Usage;

/// What the operator knows about one model. These facts win over the settings of an agent that uses it.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema, PartialEq)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ModelFacts {
    /// Its context window, in tokens.
    #[schemars(range(min = 512))]
    pub context_tokens: Option<u32>,
    /// Whether it can see pictures. With `false` it is sent none, and is told that there were some.
    pub vision: Option<bool>,
    /// What a million tokens cost.
    pub price: Option<Price>,
}

/// What a million tokens cost, in a currency of the operator's choosing.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Price {
    /// For tokens of the prompt.
    #[schemars(range(min = 0))]
    pub input: f64,
    /// For tokens of the prompt that were read from the provider's cache. The default is `input`.
    #[schemars(range(min = 0))]
    pub cached: Option<f64>,
    /// For tokens of the answer, reasoning included.
    #[schemars(range(min = 0))]
    pub output: f64,
}

impl ModelFacts {
    claw_protocol::setters! {
        some with_context_tokens(context_tokens: u32);
        some with_vision(vision: bool);
        some with_price(price: Price);
    }
}

impl Price {
    /// Returns what `usage` costs.
    pub fn cost(&self, usage: &Usage) -> f64 {
        let uncached = usage.input.saturating_sub(usage.cached) as f64 * self.input;
        let cached = usage.cached as f64 * self.cached.unwrap_or(self.input);
        let output = usage.output as f64 * self.output;
        (uncached + cached + output) / 1_000_000.0
    }

    /// Returns the price of a million tokens of the prompt, cached or not, and of a million tokens of the answer.
    pub fn new(input: f64, output: f64) -> Self {
        Self { input, cached: None, output }
    }

    claw_protocol::setters! {
        some with_cached(cached: f64);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cached_tokens_have_their_own_price_or_that_of_the_input() {
        let usage = Usage { input: 3_000_000, cached: 2_000_000, output: 500_000 };
        let price = Price { input: 1.0, cached: Some(0.25), output: 4.0 };
        assert_eq!(price.cost(&usage), 3.5);
        assert_eq!(Price { cached: None, ..price }.cost(&usage), 5.0);
    }
}
