//! A glob that is tried on millions of names, so its literal ends are compared first.

use crate::files::glob;

pub struct Pattern<'a> {
    start: &'a [u8],
    middle: &'a [u8],
    end: &'a [u8],
}

impl<'a> Pattern<'a> {
    pub fn new(glob: &'a [u8]) -> Self {
        let is_plain = |byte: &&u8| !b"*?[\\".contains(byte);
        let (start, rest) = glob.split_at(glob.iter().take_while(is_plain).count());
        // What follows a bracket or a backslash may belong to it.
        let has_literal_end = !rest.contains(&b'[') && !rest.contains(&b'\\');
        let end_length = if has_literal_end { rest.iter().rev().take_while(is_plain).count() } else { 0 };
        let (middle, end) = rest.split_at(rest.len() - end_length);
        Self { start, middle, end }
    }

    #[inline]
    pub fn matches(&self, name: &[u8]) -> bool {
        let middle = name.strip_suffix(self.end).and_then(|name| name.strip_prefix(self.start));
        middle.is_some_and(|middle| glob::matches(self.middle, middle))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_takes_the_same_names_as_the_glob() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut word = |letters: &[u8]| Vec::from_iter((0..random.u8(..6)).map(|_| *random.choice(letters).unwrap()));
        for _ in 0..50_000 {
            let (glob, name) = (word(b"aab**?[]^-\\"), word(b"aab]\\"));
            assert_eq!(Pattern::new(&glob).matches(&name), glob::matches(&glob, &name), "{glob:?} {name:?}");
        }
    }
}
