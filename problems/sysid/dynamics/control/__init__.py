"""Using an identified model in a controller: state space, equilibria, C code and constraints."""
