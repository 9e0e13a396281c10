//! What a command answers. Unlike a collector's `Reply`, it keeps every distinction that the wire makes.

use super::Word;
use crate::live::link::Reply;

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Nil,
    NilList,
    Status(&'static str),
    Integer(i64),
    Bulk(Word),
    List(Vec<Answer>),
    /// The whole line, code first.
    Error(String),
}

impl Answer {
    pub const OK: Self = Self::Status("OK");

    pub fn bulk(word: impl Into<Word>) -> Self {
        Self::Bulk(word.into())
    }

    pub fn count(number: usize) -> Self {
        Self::Integer(number as i64)
    }

    pub fn flag(yes: bool) -> Self {
        Self::Integer(yes.into())
    }

    pub fn or_nil(word: Option<Word>) -> Self {
        word.map_or(Self::Nil, Self::Bulk)
    }

    pub fn words(words: impl IntoIterator<Item = Word>) -> Self {
        Self::List(words.into_iter().map(Self::Bulk).collect())
    }
}

impl From<Answer> for Reply {
    fn from(answer: Answer) -> Self {
        match answer {
            Answer::Nil | Answer::NilList => Self::Nil,
            Answer::Status(text) => Self::Bytes(text.into()),
            Answer::Integer(number) => Self::Integer(number),
            Answer::Bulk(word) => Self::Bytes(word.to_vec()),
            Answer::List(items) => Self::List(items.into_iter().map(Self::from).collect()),
            Answer::Error(line) => Self::Error(line),
        }
    }
}
