"""One module per system. Each builds it and turns a `Work` into a `Contender`."""
