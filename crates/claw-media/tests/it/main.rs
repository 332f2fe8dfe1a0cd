//! Files as people send them. Each is made by the test.

mod documents;
mod pictures;
