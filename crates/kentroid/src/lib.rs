//! Fast, exact k-means.
