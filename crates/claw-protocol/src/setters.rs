//! Writes the chainable setters of claw's non-exhaustive structs.

/// Writes a documented, chainable setter for each field that is listed. It is for claw's own crates, and may change in
/// any release.
///
/// The word before a setter says what it takes:
///
/// | Word | The field's type | The parameter's type |
/// |---|---|---|
/// | `set` | `T` | `T` |
/// | `into` | `T` | `impl Into<T>` |
/// | `some` | `Option<T>` | `T` |
/// | `some_into` | `Option<T>` | `impl Into<T>` |
/// | `list` | `Vec<T>` | any iterator of `impl Into<T>` |
#[doc(hidden)]
#[macro_export]
macro_rules! setters {
    ($($kind:ident $name:ident($field:ident: $type:ty);)*) => {
        $($crate::setters!(@$kind $name $field $type);)*
    };
    (@set $name:ident $field:ident $type:ty) => {
        $crate::setters!(@write $name $field $type => $field);
    };
    (@into $name:ident $field:ident $type:ty) => {
        $crate::setters!(@write $name $field impl Into<$type> => $field.into());
    };
    (@some $name:ident $field:ident $type:ty) => {
        $crate::setters!(@write $name $field $type => Some($field));
    };
    (@some_into $name:ident $field:ident $type:ty) => {
        $crate::setters!(@write $name $field impl Into<$type> => Some($field.into()));
    };
    (@list $name:ident $field:ident $type:ty) => {
        $crate::setters!(
            @write $name $field impl IntoIterator<Item = impl Into<$type>>
                => $field.into_iter().map(Into::into).collect()
        );
    };
    (@write $name:ident $field:ident $parameter:ty => $value:expr) => {
        #[doc = concat!("Sets [`", stringify!($field), "`](field@Self::", stringify!($field), ").")]
        #[must_use]
        pub fn $name(mut self, $field: $parameter) -> Self {
            self.$field = $value;
            self
        }
    };
}

#[cfg(test)]
mod tests {
    use crate::{Choice, Draft, Quote, Segment, Sender};

    #[test]
    fn each_setter_changes_its_own_field_and_no_other() {
        let mut expected = Draft::plain("Ship it?");
        expected.quote = Some("42".into());
        expected.choices = vec![Choice::new("✅", "yes")];
        let draft =
            Draft::plain("Ship it?").with_quote("42").with_choices([Choice::new("✅", "yes")]);
        assert_eq!(draft, expected);

        let bot = Sender::new("10001", "Claw").with_is_bot(true);
        let quote = Quote::new("42").with_sender(bot).with_segments([Segment::text("Hello")]);
        assert!(quote.sender.is_some_and(|sender| sender.is_bot && sender.name == "Claw"));
        assert_eq!(quote.segments, [Segment::text("Hello")]);
    }
}
