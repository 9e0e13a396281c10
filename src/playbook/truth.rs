//! Three-valued logic. There is no conversion to `bool`, so that "unknown" cannot pass for "no".

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Truth {
    False,
    Unknown,
    True,
}

impl Truth {
    pub fn all(parts: impl Iterator<Item = Self>) -> Self {
        let mut weakest = Self::True;
        for part in parts {
            weakest = weakest.min(part);
            if weakest == Self::False {
                break;
            }
        }
        weakest
    }

    pub fn any(parts: impl Iterator<Item = Self>) -> Self {
        !Self::all(parts.map(|part| !part))
    }
}

impl std::ops::Not for Truth {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Self::False => Self::True,
            Self::Unknown => Self::Unknown,
            Self::True => Self::False,
        }
    }
}

impl From<Option<bool>> for Truth {
    fn from(known: Option<bool>) -> Self {
        known.map_or(Self::Unknown, |holds| if holds { Self::True } else { Self::False })
    }
}
