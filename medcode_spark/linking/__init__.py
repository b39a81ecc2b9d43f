"""The parts of the linker: finding terms in a text, and weighing the codes that they point to."""
