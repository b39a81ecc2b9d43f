"""`builtin:icd10`: codes English notes from the code books alone, with nothing learned."""
