//! A case in one file, which opens later with no server.
