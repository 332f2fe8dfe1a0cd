//! Questions and anchors.
