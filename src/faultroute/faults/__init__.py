"""Drawing fault sets at random, and naming them explicitly."""
