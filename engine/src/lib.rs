//! Geometric monitoring as state machines, free of IO.
