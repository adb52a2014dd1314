"""Which taxa depend on each other: a mixed model of each taxon on all the others."""
