//! Everything that the evidence says about a key and its servers, in order.
