//! How much a report shows.

/// How much to show.
#[derive(Clone, Copy, PartialEq)]
pub enum Length {
    /// What a study prints at its end.
    OneScreen,
    /// Short enough that a page's figures are in sight.
    Page,
    /// All that is known.
    Full,
}

impl Length {
    /// The rows of a table that has this many on one screen.
    pub(super) fn rows(self, on_one_screen: usize) -> usize {
        match self {
            Length::OneScreen => on_one_screen,
            Length::Page => 2 * on_one_screen,
            Length::Full => 200,
        }
    }
}
